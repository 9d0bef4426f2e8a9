"""Reads a .pvd series with VTK, and prints as JSON what VTK finds in it.

Each frame must hold `centre`, every cell's position, which is compared with where VTK puts the cell.
"""

import json
import sys
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from vtkmodules.vtkFiltersParallel import vtkIntegrateAttributes
from vtkmodules.vtkIOXML import vtkXMLMultiBlockDataReader


def arrays_of(data: Any) -> list[Any]:
    return [data.GetArray(k) for k in range(data.GetNumberOfArrays())]


def values_of(array: Any) -> list[float]:
    return [value for k in range(array.GetNumberOfTuples()) for value in array.GetTuple(k)]


def misplacement(piece: Any, cell: int) -> float:
    bounds = [0.0] * 6
    piece.GetCellBounds(cell, bounds)
    centre: tuple[float, ...] = piece.GetCellData().GetArray("centre").GetTuple(cell)
    return max(abs((bounds[2 * axis] + bounds[2 * axis + 1]) / 2 - at) for axis, at in enumerate(centre))


def read_frame(path: Path) -> dict[str, Any]:
    reader = vtkXMLMultiBlockDataReader()
    reader.SetFileName(str(path))
    integrator = vtkIntegrateAttributes()
    integrator.SetInputConnection(reader.GetOutputPort())
    integrator.Update()
    frame = reader.GetOutput()
    pieces = [frame.GetBlock(k) for k in range(frame.GetNumberOfBlocks())]
    bounds = [0.0] * 6
    frame.GetBounds(bounds)
    arrays = arrays_of(integrator.GetOutput().GetCellData()) + arrays_of(pieces[-1].GetFieldData())
    return {
        "bounds": bounds,
        "cells": frame.GetNumberOfCells(),
        "misplacement": max(misplacement(piece, k) for piece in pieces for k in range(piece.GetNumberOfCells())),
        **{array.GetName(): values_of(array) for array in arrays},
    }


def main() -> None:
    series = Path(sys.argv[1])
    entries = [entry.attrib for entry in ElementTree.parse(series).iter("DataSet")]
    frames = [{"time": float(entry["timestep"]), **read_frame(series.parent / entry["file"])} for entry in entries]
    print(json.dumps({"report": {name: [frame[name] for frame in frames] for name in frames[0]}}))


if __name__ == "__main__":
    main()
