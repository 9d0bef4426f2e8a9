# `make` builds build/koshi and build/libkoshi.a, and installs nothing.
CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Werror
BUILD ?= build

flags = $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(1) 2>/dev/null))
libs = $(shell pkg-config --libs $(1) 2>/dev/null)
INCLUDES := -Iruntime -Iruntime/include -Icompiler -I$(BUILD)/compiler -Itests \
            $(call flags,glib-2.0 netcdf cairo) $(call flags,gdal) $(call flags,json-glib-1.0)
BASE := -std=c17 -D_GNU_SOURCE -DCL_TARGET_OPENCL_VERSION=120 -ffp-contract=off $(WARNINGS) $(INCLUDES)

objects = $(patsubst %.c,$(BUILD)/%.o,$(wildcard $(1)))
RUNTIME := $(call objects,runtime/*/*.c)
COMPILER := $(call objects,compiler/*/*.c) $(BUILD)/compiler/syntax/parser.o $(BUILD)/compiler/syntax/lexer.o
TESTS := $(call objects,tests/*.c tests/*/*.c)

.PHONY: all clean
all: $(BUILD)/koshi $(BUILD)/libkoshi.a

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(BASE) $(CFLAGS) -fPIC -MMD -MP -c $< -o $@

$(BUILD)/libkoshi.a: $(RUNTIME)
	rm -f $@
	$(AR) rcs $@ $^

clean:
	rm -rf $(BUILD)

-include $(RUNTIME:.o=.d) $(COMPILER:.o=.d) $(TESTS:.o=.d)
