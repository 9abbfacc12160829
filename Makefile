# SPDX-License-Identifier: GPL-2.0

include config.mk

KDIR ?= /lib/modules/$(shell uname -r)/build

all: module userspace

define HELP
make [KDIR=DIR]          rdmaring.ko, and the library, CLI and examples in build/
make module [KDIR=DIR]   the module alone; CHECKED=1 adds assertions
make userspace           all but the module
make install-userspace   the library, headers and CLI; takes DESTDIR and PREFIX
make test [T=] [K=]      the tests, in guests; T=channel/ring_test K=6.12 picks one
make format [FILES=]     lay the C sources out
make lint [FILES=]       checkpatch, clang-format, shellcheck, sparse and W=1
make clean
endef

help:
	@:$(info $(HELP))

# Kbuild writes beside the sources, so each kernel gets a tree of links to them.
MODULE_DIR ?= $(BUILD)/module/$(notdir $(realpath $(KDIR)))$(if $(filter 1,$(CHECKED)),-checked)
MODULE_SOURCES := Kbuild VERSION $(wildcard uapi/*.h kmod/*.[ch] kmod/*/*.[ch])
MODULE_LINKS := $(addprefix $(MODULE_DIR)/,$(MODULE_SOURCES))
# Type information for BPF is optional, and needs pahole.
KBUILD_FLAGS ?= $(if $(shell command -v pahole),,CONFIG_DEBUG_INFO_BTF_MODULES=)

$(MODULE_LINKS): $(MODULE_DIR)/%: | % kernel-headers
	@mkdir -p $(@D) && ln -sfr $* $@

module-tree: $(MODULE_LINKS)
	@find $(MODULE_DIR) -xtype l -delete

kernel-headers:
	@test -f $(KDIR)/Makefile || { \
		echo "No kernel headers in $(KDIR): install them, or set KDIR." >&2; exit 1; }

kbuild: module-tree
	$(Q)$(KBUILD_WRAPPER) $(MAKE) -C $(KDIR) M=$(MODULE_DIR) $(KBUILD_FLAGS) modules

module: kbuild
	$(Q)cp $(MODULE_DIR)/rdmaring.ko .

userspace:
	$(Q)$(MAKE) -C userspace

install-userspace:
	$(Q)$(MAKE) -C userspace install

test:
	@selftests/vm/suite $(addprefix -k ,$(K)) $(T)

format:
	@scripts/lint --fix $(FILES)

lint:
	@scripts/lint $(FILES)

clean:
	$(RM) -r $(BUILD) rdmaring.ko

.PHONY: all help module-tree kernel-headers kbuild module userspace install-userspace test \
	format lint clean
