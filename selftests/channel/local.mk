# SPDX-License-Identifier: GPL-2.0

CFLAGS += -D_FILE_OFFSET_BITS=64
LDLIBS += -Wl,--as-needed -luring -lrdmacm -libverbs -lcrypto

# The ABI test again as a 32-bit program, where the compiler can make one.
ifeq ($(shell echo '#include <errno.h>' | $(CC) -m32 -fsyntax-only -x c - 2>&1),)
ABI32_SOURCES := abi_test.c ends.c raw.c $(filter-out %/verbs.c,$(wildcard ../common/*.c)) \
	$(addprefix $(TOP)/userspace/lib/,address.c connection.c consumer.c control.c device.c \
		error.c producer.c ring.c)

all: $(OUTPUT)/abi32

$(OUTPUT)/abi32: $(ABI32_SOURCES) $(wildcard *.h ../common/*.h) $(LIBRARY)
	$(call say,CC)
	$(Q)$(CC) -m32 $(CFLAGS) -O0 -o $@ $(ABI32_SOURCES)
endif
