// SPDX-License-Identifier: GPL-2.0
#define ACROSS_GUESTS true
#include "coherence.h"

TEST_HARNESS_MAIN
