# SPDX-License-Identifier: GPL-2.0
# Mends two faults of siw in the debug kernel's source. A change here rebuilds that kernel.

# It takes this lock with softirqs on. lockdep would report that, and then check no more.
s/(read_(un)?lock)(\(&sk->sk_callback_lock\))/\1_bh\3/

# A TCP connection that ends before it is accepted would close the listener, or oops.
/^static void siw_cm_llp_state_change\(.*\)$/,/^}/ {
	s/^\tcase TCP_CLOSE_WAIT:$/&\n\t\tif (cep->state == SIW_EPSTATE_LISTENING)\n\t\t\tbreak;/
}
