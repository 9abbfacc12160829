/* SPDX-License-Identifier: GPL-2.0 */
/* Finds the leaks that kmemleak cannot: of whole pages, and of charges for locked memory. */
#ifndef SELFTESTS_LEDGER_H
#define SELFTESTS_LEDGER_H

/*
 * Runs @body in a child that has a memory cgroup of its own and pays for locked memory. Once
 * it has exited, the module must give back all that it took. For a guest.
 */
void run_and_audit(void (*body)(const void *argument), const void *argument);

#endif /* SELFTESTS_LEDGER_H */
