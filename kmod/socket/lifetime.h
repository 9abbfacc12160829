/* SPDX-License-Identifier: GPL-2.0 */
/* A socket's worker, and the ways in which a socket ends. */
#ifndef RR_SOCKET_LIFETIME_H
#define RR_SOCKET_LIFETIME_H

#include "socket/core.h"

void rr_socket_work(struct work_struct *work);
void rr_socket_shut_down(struct rr_socket *socket, u8 directions);
int rr_socket_disconnect(struct rr_socket *socket, struct socket *to_drop);
bool rr_socket_close(struct rr_socket *socket, struct socket *sock);

#endif /* RR_SOCKET_LIFETIME_H */
