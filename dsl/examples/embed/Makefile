# `make` builds and runs both examples; `make c` or `make python` one of them. The second needs NumPy.
KOSHI ?= koshi
PYTHON ?= python3
CFLAGS ?= -O2

all: c python

# The plate's own Makefile knows how to link Koshi's runtime, so it builds the program, with the pipe as one more object.
c: build/plate/Makefile build/pipe/Makefile
	$(MAKE) -C build/pipe pipe.o
	$(MAKE) -C build/plate couple VPATH=../.. OBJECTS=../pipe/pipe.o CFLAGS='$(CFLAGS) -I. -I../pipe'
	build/plate/couple

python: build/plate/Makefile
	$(MAKE) -C build/plate libplate.so
	$(PYTHON) fit.py

build/%/Makefile: %.koshi
	"$(KOSHI)" build $< -o $(@D)

clean:
	rm -rf build

.PHONY: all c python clean
.NOTPARALLEL:
