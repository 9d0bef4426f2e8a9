"""Any Koshi model's shared library as a Python class, with NumPy arrays for its values."""

import ctypes
import json
import sys
import weakref
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array: TypeAlias = NDArray[np.float64]

_TEXT = ctypes.c_char_p
_DOUBLES = np.ctypeslib.ndpointer(np.float64, flags="C_CONTIGUOUS")
# What each function that returns a status takes after the model.
_ARGUMENTS: dict[str, list[Any]] = {
    "use_device": [_TEXT],
    "use_binary": [_TEXT],
    "use_output": [_TEXT],
    "set": [_TEXT, _TEXT],
    "cells": [ctypes.POINTER(ctypes.c_int64)],
    "count": [_TEXT, ctypes.POINTER(ctypes.c_size_t)],
    "get": [_TEXT, _DOUBLES, ctypes.c_size_t],
    "put": [_TEXT, _DOUBLES, ctypes.c_size_t],
    "call": [_TEXT],
    "advance": [_TEXT, ctypes.c_int64],
    "run": [],
}


class KoshiError(Exception):
    """A call failed. After a status of 2 the model can still be used."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Model:
    """One instance of the model in libNAME.so."""

    def __init__(self, library: str | Path) -> None:
        path = Path(library).absolute()
        self._library = ctypes.CDLL(str(path))
        self._name = path.stem.removeprefix("lib")
        self._handle = self._function("create", ctypes.c_void_p)()
        if not self._handle:
            raise MemoryError
        self._destroy = weakref.finalize(self, self._function("destroy", None, ctypes.c_void_p), self._handle)

    def close(self) -> None:
        """Frees the device's memory now, rather than when the model is collected."""
        self._destroy()

    def use_device(self, text: str) -> None:
        self._invoke("use_device", text)

    def use_binary(self, image: str | Path) -> None:
        self._invoke("use_binary", str(image))

    def use_output(self, directory: str | Path) -> None:
        self._invoke("use_output", str(directory))

    def set(self, param: str, literal: str) -> None:
        self._invoke("set", param, literal)

    @property
    def shape(self) -> tuple[int, ...]:
        """The cells along z, y and x, less the leading axes that have only one."""
        cells = (ctypes.c_int64 * 3)()
        self._invoke("cells", cells)
        nx, ny, nz = cells
        return (nz, ny, nx) if nz > 1 else (ny, nx) if ny > 1 else (nx,)

    def get(self, name: str) -> Array:
        """A copy of any value, flat."""
        count = ctypes.c_size_t()
        self._invoke("count", name, ctypes.byref(count))
        values = np.empty(count.value)
        self._invoke("get", name, values, values.size)
        return values

    def field(self, name: str) -> Array:
        """A copy of a field, indexed [iy, ix] in 2D. An array's element comes first."""
        elements: Array = self.get(name).reshape(-1, *self.shape)
        return elements if len(elements) > 1 else elements.reshape(self.shape)

    def put(self, name: str, values: ArrayLike) -> None:
        """Takes a number, or an array laid out as `get` or `field` gives it."""
        doubles = np.ascontiguousarray(values, dtype=np.float64)
        if doubles.ndim > 1 and doubles.shape != self.shape and doubles.shape[::-1] == self.shape:
            raise ValueError(f"'{name}' has the shape {self.shape}, with x last, not {doubles.shape}: transpose it")
        self._invoke("put", name, doubles, doubles.size)

    def call(self, name: str) -> None:
        self._invoke("call", name)

    def advance(self, name: str, steps: int) -> None:
        self._invoke("advance", name, steps)

    def run(self) -> dict[str, Any]:
        """Executes the run block, prints its notes, and gives what it reported."""
        try:
            self._invoke("run")
        finally:
            if self._destroy.alive:
                notes = self._function("notes", _TEXT, ctypes.c_void_p)(self._handle)
                sys.stderr.write(notes.decode(errors="replace"))
        report: dict[str, Any] = json.loads(self._function("json", _TEXT, ctypes.c_void_p)(self._handle))["report"]
        return report

    def _function(self, name: str, result: Any, *arguments: Any) -> Any:
        function = getattr(self._library, f"{self._name}_{name}")
        function.restype, function.argtypes = result, arguments
        return function

    def _invoke(self, name: str, *arguments: Any) -> None:
        if not self._destroy.alive:
            raise ValueError("the model is closed")
        function = self._function(name, ctypes.c_int, ctypes.c_void_p, *_ARGUMENTS[name])
        status = function(self._handle, *(each.encode() if isinstance(each, str) else each for each in arguments))
        if status:
            message = self._function("error", _TEXT, ctypes.c_void_p)(self._handle)
            raise KoshiError(status, message.decode(errors="replace"))
