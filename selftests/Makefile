# SPDX-License-Identifier: GPL-2.0
# Builds every folder that holds a test, by the rules of folder.mk. FOLDERS picks some.

include ../config.mk

FOLDERS ?= $(patsubst %/,%,$(sort $(dir $(wildcard */*_test.c */*_test.sh))))
# tools/testing/selftests of a kernel's source, 6.12 or later.
KSELFTEST ?= $(RDMARING_CACHE)/tools/tools/testing/selftests

in_folder = $(MAKE) -C $(1) -f ../folder.mk KSELFTEST=$(KSELFTEST) OUTPUT=$(BUILD)/selftests/$(1)

all: $(FOLDERS)

$(FOLDERS): userspace $(KSELFTEST)/lib.mk
	$(Q)+$(call in_folder,$@)

userspace:
	$(Q)$(MAKE) -C ../userspace

$(KSELFTEST)/lib.mk:
	vm/setup tools

# The kernel's runner reports a failure in its output alone.
run_tests: all
	$(Q)+{ $(foreach folder,$(FOLDERS),$(call in_folder,$(folder)) run_tests || echo not ok;) } | \
		awk '{ print; fflush() } /^not ok/ { failed = 1 } END { exit failed }'

clean:
	$(RM) -r $(BUILD)/selftests

.PHONY: all userspace run_tests clean $(FOLDERS)
