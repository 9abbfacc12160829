// SPDX-License-Identifier: GPL-2.0
#define ACROSS_GUESTS false
#include "coherence.h"

TEST_HARNESS_MAIN
