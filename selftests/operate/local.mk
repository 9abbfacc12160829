# SPDX-License-Identifier: GPL-2.0
# The manual's examples are built here, since a compiler is slow in a guest.

PAGES := $(wildcard $(TOP)/README.md $(TOP)/Documentation/*.md) \
	$(shell find $(TOP)/Documentation/man -type f)
EXAMPLES := $(OUTPUT)/examples

all: $(EXAMPLES)/built

$(EXAMPLES)/built: examples.awk $(PAGES) $(LIBRARY)
	$(call say,CC)
	@$(RM) -r $(@D) && mkdir -p $(@D)
	$(Q)awk -v folder=$(@D) -f $< $(PAGES)
	$(Q)for source in $(@D)/*.c; do \
		$(CC) -Wall -Wno-unused-variable -Werror -I$(TOP)/userspace/include \
			-I$(BUILD)/include -o $${source%.c} $$source $(LIBRARY) -pthread || exit; \
	done
	@touch $@
