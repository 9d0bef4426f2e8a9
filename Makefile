# `make` builds build/koshi, its netCDF plugin and build/libkoshi.a, and installs nothing.
# `make demo`, `make test` and `make fuzz` first install the packages that they lack.
CFLAGS ?= $(if $(SANITIZE),-O1 -g1,-O2 -g)
WARNINGS := -Wall -Wextra -Werror

# SANITIZE=1 puts ASan and UBSan in the compiler, the runtime, the tests and every program that they build.
ifdef SANITIZE
BUILD ?= build-sanitized
export LDFLAGS := -fsanitize=address,undefined -fno-sanitize-recover=all
export CC := cc $(LDFLAGS)
# The tests link hundreds of programs, which gold does sooner.
LDFLAGS += $(if $(shell command -v ld.gold),-fuse-ld=gold)
# The compiler frees nothing, and drivers leak. Tests preload libraries, and ask for too much memory on purpose.
export ASAN_OPTIONS := detect_leaks=0:verify_asan_link_order=0:allocator_may_return_null=1:abort_on_error=1
# PoCL's compiler sets its own signal stack, and allocates too often to keep a trace of each block.
ASAN_OPTIONS := $(ASAN_OPTIONS):use_sigaltstack=0:malloc_context_size=0:quarantine_size_mb=16
export UBSAN_OPTIONS := abort_on_error=1:print_stacktrace=1
endif

BUILD ?= build
PREFIX ?= /usr/local

flags = $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(1) 2>/dev/null))
libs = $(shell pkg-config --libs $(1) 2>/dev/null)
INCLUDES := -Iruntime -Iruntime/include -Icompiler -I$(BUILD)/compiler -I$(BUILD)/models -Itests \
            $(call flags,glib-2.0 netcdf cairo) $(call flags,json-glib-1.0)
BASE := -std=c17 -D_GNU_SOURCE -DCL_TARGET_OPENCL_VERSION=120 -ffp-contract=off $(WARNINGS) $(INCLUDES)

objects = $(patsubst %.c,$(BUILD)/%.o,$(wildcard $(1)))
RUNTIME := $(call objects,runtime/*/*.c runtime/*/*/*.c)
COMPILER := $(call objects,compiler/*/*.c compiler/*/*/*.c) $(BUILD)/compiler/syntax/parser.o $(BUILD)/compiler/syntax/lexer.o
TESTS := $(call objects,tests/*/*.c)
SOURCES := $(wildcard compiler/*/*.[ch] compiler/*/*/*.[ch] runtime/*/*.[ch] runtime/*/*/*.[ch] tests/*/*.[ch] \
                      tests/*/*/*.c bench/peers/*.[ch] fuzz/*.c dsl/examples/*/*.c)
KERNELS := $(wildcard compiler/emit/cl/*.cl bench/peers/*.cl bench/peers/cuda/*)
# At the analyser's default of 225,000 nodes a function, linting alone takes 20 minutes of a core.
ANALYSIS := -Xclang -analyzer-config -Xclang max-nodes=15000
PEER_INCLUDES = -isystem /usr/include/hypre $(call flags,mpi-c)
# Of the models that the examples in C include.
MODEL_HEADERS := $(patsubst %.koshi,$(BUILD)/models/%.h,$(notdir $(wildcard dsl/examples/*/*.koshi)))
JOBS := -j$(shell nproc)

.PHONY: all install uninstall deb demo test fuzz emulator bench generated format lint clean
all: $(BUILD)/koshi $(BUILD)/libkoshi.a

# Paths go through the environment, so that no shell reads them.
install uninstall deb: export BUILD := $(BUILD)
install uninstall: export PREFIX := $(PREFIX)

install: all
	@tools/install

uninstall:
	@tools/install --remove

deb: all
	@tools/make-deb

demo:
	@tools/install-packages build
	@$(MAKE) --no-print-directory -s $(JOBS) all
	$(BUILD)/koshi run dsl/examples/tsunami.koshi -o $(BUILD)/demo
	@echo "The highest wave in each cell is drawn in $(BUILD)/demo/highest.png"

test:
	@tools/install-packages build test
	@$(MAKE) --no-print-directory -s $(JOBS) all $(BUILD)/koshi-tests
	KOSHI=$(BUILD)/koshi $(BUILD)/koshi-tests $(TEST_FLAGS)
	@$(BUILD)/koshi devices | grep -q 'FPGA Emulation' || \
		echo "The tests on Intel's FPGA emulator were skipped; \`make emulator\` installs it."

fuzz:
	@tools/install-packages build fuzz
	@tools/fuzz

emulator:
	@tools/install-emulator

bench: all
	python3 -B bench/run.py $(BENCH_FLAGS)

generated: all
	KOSHI=$(BUILD)/koshi tools/generate generated

format:
	clang-format -i $(SOURCES) $(KERNELS)

lint: $(BUILD)/compiler/syntax/parser.h $(MODEL_HEADERS)
	@tools/check-layers compiler runtime
	@clang-format --dry-run -Werror $(SOURCES) $(KERNELS)
	@printf '%s\n' $(filter %.c,$(SOURCES)) | \
	    xargs -P $(shell nproc) -I{} clang-tidy --quiet {} -- $(BASE) $(PEER_INCLUDES) $(ANALYSIS)

clean:
	rm -rf $(BUILD)

$(BUILD)/koshi: $(COMPILER) $(BUILD)/libkoshi.a | $(BUILD)/koshi-netcdf.so
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(call libs,glib-2.0) -lOpenCL -lm -pthread -o $@

$(BUILD)/koshi-netcdf.so: $(call objects,runtime/files/*_netcdf.c) $(BUILD)/libkoshi.a
	$(CC) $(CFLAGS) $(LDFLAGS) -shared $^ $(call libs,netcdf) -lm -o $@

$(BUILD)/libkoshi.a: $(RUNTIME)
	rm -f $@
	$(AR) rcs $@ $^

$(BUILD)/koshi-tests: $(TESTS) $(filter-out %/driver/main.o %/netcdf_plugin.o,$(COMPILER)) $(BUILD)/libkoshi.a
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(call libs,criterion json-glib-1.0 netcdf cairo libisal chealpix) -lOpenCL -lm -o $@

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(BASE) $(CFLAGS) -fPIC -MMD -MP -c $< -o $@

$(BUILD)/%.o: $(BUILD)/%.c
	$(CC) $(BASE) $(CFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/compiler/syntax/parser.c $(BUILD)/compiler/syntax/parser.h &: compiler/syntax/parser.y
	@mkdir -p $(@D)
	bison -Wall -Werror --defines=$(BUILD)/compiler/syntax/parser.h -o $(BUILD)/compiler/syntax/parser.c $<

$(BUILD)/compiler/syntax/lexer.c: compiler/syntax/lexer.l $(BUILD)/compiler/syntax/parser.h
	flex -o $@ $<

$(BUILD)/models/%.h: compiler/emit/templates/model.h.in
	@mkdir -p $(@D)
	sed 's/@NAME@/$*/g' $< >$@

$(BUILD)/compiler/syntax/parse.o: $(BUILD)/compiler/syntax/parser.h
$(BUILD)/compiler/emit/embedded.o: $(wildcard compiler/emit/cl/* compiler/emit/templates/* runtime/include/*)

-include $(RUNTIME:.o=.d) $(COMPILER:.o=.d) $(TESTS:.o=.d)
