// SPDX-License-Identifier: GPL-2.0
/*
 * Only the socket's struct proto_ops is replaced, through which all of a program's calls pass. TCP
 * keeps the calls of its struct proto, so no sock that outlives the program points into the module.
 *
 * The socket also gets an upper-layer protocol (ULP). That gives the module a pointer, shows in
 * ss(8), and keeps out kTLS and BPF's socket maps, which would read TCP's queue directly. It is not
 * registered, so that setsockopt(2) cannot get around the permissions of the device. KCM and ovpn
 * look only at sk_user_data, so that is set too.
 */
#include <asm/ioctls.h>
#include <linux/kmemleak.h>
#include <linux/module.h>
#include <linux/splice.h>

#include "compat.h"
#include "socket/calls.h"
#include "socket/describe.h"
#include "socket/door.h"
#include "socket/inflow.h"
#include "socket/lifetime.h"
#include "socket/ops.h"
#include "socket/outflow.h"
#include "socket/tcp.h"
#include "socket/watch.h"

#define READABLE (EPOLLIN | EPOLLRDNORM)
#define WRITABLE (EPOLLOUT | EPOLLWRNORM)

/* For IPv4 and for IPv6. Each is filled in from the first such socket, and never changes again. */
static struct family {
	const struct proto_ops *tcp;
	struct proto_ops ours;
} families[2];
static DEFINE_MUTEX(families_mutex);

static const struct proto_ops *tcp_of(const struct socket *sock)
{
	return container_of(sock->ops, struct family, ours)->tcp;
}

/* It is NULL if there was no memory for an accepted socket, which is then plain TCP. */
static struct rr_socket *state_of(const struct socket *sock)
{
	return rcu_dereference_raw(inet_csk(sock->sk)->icsk_ulp_data);
}

static void remove_ulp(struct sock *sk)
{
	if (sk->sk_user_data == inet_csk(sk)->icsk_ulp_ops)
		sk->sk_user_data = NULL;
	inet_csk(sk)->icsk_ulp_ops = NULL;
	RCU_INIT_POINTER(inet_csk(sk)->icsk_ulp_data, NULL);
}

/* A listener's child is plain TCP until the program accepts it. */
static void ulp_clone(const struct request_sock *request, struct sock *child, const gfp_t gfp)
{
	remove_ulp(child);
}

/* It needs no owner, because the socket's operations keep the module for as long as it is set. */
static struct tcp_ulp_ops ulp __ro_after_init = {
	.name = KBUILD_MODNAME,
	.clone = ulp_clone,
};

/* Every socket with our operations needs this, even without a state, or kTLS would copy those. */
static void add_ulp(struct sock *sk, struct rr_socket *socket, const struct proto_ops *tcp)
{
	sock_owned_by_me(sk);
	if (socket) {
		sock_hold(sk);
		socket->sk = sk;
		socket->tcp = tcp;
	}
	rcu_assign_pointer(inet_csk(sk)->icsk_ulp_data, socket);
	inet_csk(sk)->icsk_ulp_ops = &ulp;
	if (!sk->sk_user_data)
		sk->sk_user_data = &ulp;
}

/* Returns false if the socket has a role already, which it then keeps. */
static bool take_role(struct rr_socket *socket, enum rr_socket_role role)
{
	bool is_fresh;

	spin_lock_bh(&socket->lock);
	is_fresh = socket->role == RR_SOCKET_FRESH;
	if (is_fresh) {
		WRITE_ONCE(socket->role, role);
		socket->locality = rr_current_locality();
		socket->dial.not_before = jiffies;
	}
	if (is_fresh && role != RR_SOCKET_LISTENER) {
		WRITE_ONCE(socket->in.flow.phase, RR_FLOW_TCP);
		WRITE_ONCE(socket->out.flow.phase, RR_FLOW_TCP);
	}
	spin_unlock_bh(&socket->lock);
	return is_fresh;
}

static void note_addresses(struct rr_socket *socket)
{
	lock_sock(socket->sk);
	rr_tcp_note_addresses(socket);
	release_sock(socket->sk);
}

static void dial_eagerly(struct rr_socket *socket)
{
	WRITE_ONCE(socket->dial.wanted, true);
	WRITE_ONCE(socket->dial.awaits_handshake, true);
	spin_lock_bh(&socket->lock);
	rr_watch_tcp(socket);
	spin_unlock_bh(&socket->lock);
	rr_socket_queue_work(socket);
}

static bool is_disconnect(const struct rr_sockaddr *address, int length)
{
	return length >= (int)sizeof(address->sa_family) && address->sa_family == AF_UNSPEC;
}

/* Whether connect(2) will drop what is left of a connection that has moved. */
static bool has_leftovers(const struct rr_socket *socket, const struct socket *sock)
{
	return READ_ONCE(socket->linger.heir) && sock->state != SS_CONNECTED &&
	       READ_ONCE(sock->sk->sk_state) == TCP_CLOSE;
}

static int upgraded_connect(struct socket *sock, struct rr_sockaddr *address, int length, int flags)
{
	struct rr_socket *socket = state_of(sock);
	bool is_first;
	int error;

	if (socket && is_disconnect(address, length) && READ_ONCE(socket->role) != RR_SOCKET_FRESH)
		return rr_socket_disconnect(socket, sock);
	if (socket && has_leftovers(socket, sock))
		rr_socket_disconnect(socket, NULL);
	if (!socket || READ_ONCE(sock->sk->sk_state) != TCP_CLOSE)
		return tcp_of(sock)->connect(sock, address, length, flags);
	is_first = take_role(socket, RR_SOCKET_CLIENT);
	/* Its first send has to be TCP's own, which may sleep. */
	if (tcp_sk(sock->sk)->fastopen_connect) {
		rr_socket_go_back(socket, "the program has used TCP Fast Open");
		rr_socket_disconnect(socket, NULL);
	}
	error = socket->tcp->connect(sock, address, length, flags);
	if (READ_ONCE(socket->role) != RR_SOCKET_CLIENT)
		return error;
	note_addresses(socket);
	if (is_first)
		rr_socket_show(socket);
	if (socket->options->eager && READ_ONCE(sock->sk->sk_state) != TCP_CLOSE &&
	    !READ_ONCE(socket->verdict))
		dial_eagerly(socket);
	return error;
}

static void begin_listening(struct rr_socket *socket)
{
	if (!take_role(socket, RR_SOCKET_LISTENER))
		return;
	note_addresses(socket);
	rr_socket_show(socket);
}

static int upgraded_listen(struct socket *sock, int backlog)
{
	int error = tcp_of(sock)->listen(sock, backlog);

	if (!error && state_of(sock))
		begin_listening(state_of(sock));
	return error;
}

static int upgraded_accept(struct socket *sock, struct socket *child, RR_ACCEPT_PARAMETERS)
{
	int error = rr_pass_accept(tcp_of(sock), sock, child);
	struct rr_socket *listener = state_of(sock), *socket;

	if (error)
		return error;
	/*
	 * A child that the kernel accepts for itself has no operations yet, and reads TCP directly. One
	 * whose listener was being upgraded just now may have TCP's.
	 */
	socket = listener && child->ops == sock->ops ?
			 rr_socket_alloc(listener->options, rr_socket_work) :
			 NULL;
	lock_sock(child->sk);
	if (!child->ops || child->ops == sock->ops)
		add_ulp(child->sk, socket, tcp_of(sock));
	if (socket) {
		take_role(socket, RR_SOCKET_SERVER);
		rr_tcp_note_addresses(socket);
		rr_tcp_note_secret(socket);
	}
	release_sock(child->sk);
	if (socket) {
		rr_door_expect(socket, listener);
		rr_socket_show(socket);
	}
	return 0;
}

static int upgraded_release(struct socket *sock)
{
	struct rr_socket *socket = sock->sk ? state_of(sock) : NULL;

	if (sock->sk) {
		lock_sock(sock->sk);
		remove_ulp(sock->sk);
		release_sock(sock->sk);
	}
	if (socket && rr_socket_close(socket, sock))
		return 0;
	return tcp_of(sock)->release(sock);
}

static int upgraded_shutdown(struct socket *sock, int how)
{
	struct rr_socket *socket = state_of(sock);
	int state = READ_ONCE(sock->sk->sk_state);

	if (!socket || rr_socket_is_plain(socket) || how < SHUT_RD || how > SHUT_RDWR ||
	    ((1 << state) & (TCPF_CLOSE | TCPF_LISTEN | TCPF_SYN_SENT)))
		return tcp_of(sock)->shutdown(sock, how);
	/* This turns SHUT_RD, SHUT_WR and SHUT_RDWR into their bits. */
	rr_socket_shut_down(socket, how + 1);
	return 0;
}

static int upgraded_sendmsg(struct socket *sock, struct msghdr *msg, size_t length)
{
	struct rr_socket *socket = state_of(sock);

	if (!socket || rr_flow_is_plain(&socket->out.flow))
		return tcp_of(sock)->sendmsg(sock, msg, length);
	return rr_socket_send(socket, sock, msg);
}

#ifdef HAVE_SENDPAGE
static ssize_t upgraded_sendpage(struct socket *sock, struct page *page, int offset, size_t length,
				 int flags)
{
	const struct bio_vec bytes = { .bv_page = page, .bv_len = length, .bv_offset = offset };
	struct msghdr msg = { .msg_flags = flags | (flags & MSG_SENDPAGE_NOTLAST ? MSG_MORE : 0) };
	struct rr_socket *socket = state_of(sock);

	if (!socket || rr_flow_is_plain(&socket->out.flow))
		return tcp_of(sock)->sendpage(sock, page, offset, length, flags);
	iov_iter_bvec(&msg.msg_iter, WRITE, &bytes, 1, length);
	return rr_socket_send(socket, sock, &msg);
}
#endif

static int upgraded_recvmsg(struct socket *sock, struct msghdr *msg, size_t length, int flags)
{
	struct rr_socket *socket = state_of(sock);

	if (!socket || rr_flow_is_plain(&socket->in.flow) || (flags & (MSG_OOB | MSG_ERRQUEUE)))
		return tcp_of(sock)->recvmsg(sock, msg, length, flags);
	return rr_socket_receive(socket, sock, msg, length, flags);
}

static ssize_t upgraded_splice_read(struct socket *sock, loff_t *position,
				    struct pipe_inode_info *pipe, size_t length, unsigned int flags)
{
	struct rr_socket *socket = state_of(sock);

	if (!socket || rr_flow_is_plain(&socket->in.flow))
		return tcp_of(sock)->splice_read(sock, position, pipe, length, flags);
	return copy_splice_read(sock->file, position, pipe, length, flags);
}

/* Corrects the events that TCP has reported. */
static __poll_t readiness(struct rr_socket *socket, __poll_t tcp, __poll_t wanted)
{
	u8 shut = READ_ONCE(socket->sk->sk_shutdown) | READ_ONCE(socket->shut);
	__poll_t mask = tcp & ~(READABLE | WRITABLE);

	if (shut == SHUTDOWN_MASK)
		mask |= EPOLLHUP;
	if (shut & RCV_SHUTDOWN)
		mask |= READABLE | EPOLLRDHUP;
	else if ((wanted & READABLE) && rr_inflow_is_readable(socket, tcp & EPOLLIN))
		mask |= READABLE;
	if ((shut & SEND_SHUTDOWN) ||
	    ((wanted & WRITABLE) && rr_outflow_is_writable(socket, tcp & EPOLLOUT)))
		mask |= WRITABLE;
	return mask;
}

static __poll_t upgraded_poll(struct file *file, struct socket *sock, poll_table *table)
{
	__poll_t wanted = poll_requested_events(table), mask;
	struct rr_socket *socket = state_of(sock);
	bool was_plain;

	if (!socket || rr_socket_is_plain(socket))
		return tcp_of(sock)->poll(file, sock, table);
	was_plain = rr_flow_is_plain(&socket->in.flow);
	mask = readiness(socket, socket->tcp->poll(file, sock, table), wanted);
	/* What TCP has called readable may have been repeats, which are skipped by now. */
	if (unlikely(!was_plain && rr_flow_is_plain(&socket->in.flow)))
		mask = readiness(socket, socket->tcp->poll(file, sock, NULL), wanted);
	if (!(mask & wanted))
		rr_outflow_flush(socket);
	return mask;
}

static int inflow_ioctl(struct rr_socket *socket, struct socket *sock, unsigned int command,
			unsigned long argument)
{
	struct rr_flow *flow = &socket->in.flow;
	struct rr_stock stock;
	size_t bytes;
	bool is_tcp;

	if (mutex_lock_killable(&flow->mutex))
		return -ERESTARTSYS;
	stock = rr_inflow_advance(socket);
	is_tcp = flow->phase == RR_FLOW_TCP || flow->phase == RR_FLOW_PLAIN;
	mutex_unlock(&flow->mutex);
	if (is_tcp && !stock.has_excess)
		return socket->tcp->ioctl(sock, command, argument);
	bytes = rr_stock_total(&stock) +
		(sock_flag(sock->sk, SOCK_URGINLINE) ? stock.past_mark : 0);
	return put_user(command == SIOCINQ ? min_t(size_t, bytes, INT_MAX) : 0,
			(int __user *)argument);
}

static int outflow_ioctl(struct rr_socket *socket, bool only_unsent, int __user *answer)
{
	const struct tcp_sock *tcp = tcp_sk(socket->sk);
	u32 bytes;

	if (mutex_lock_killable(&socket->out.flow.mutex))
		return -ERESTARTSYS;
	bytes = READ_ONCE(tcp->write_seq) -
		(only_unsent ? READ_ONCE(tcp->snd_nxt) : READ_ONCE(tcp->snd_una));
	bytes += rr_outflow_undelivered(socket, only_unsent);
	mutex_unlock(&socket->out.flow.mutex);
	return put_user(bytes, answer);
}

static int upgraded_ioctl(struct socket *sock, unsigned int command, unsigned long argument)
{
	struct rr_socket *socket = state_of(sock);

	if (socket && (command == SIOCINQ || command == SIOCATMARK) &&
	    !rr_flow_is_plain(&socket->in.flow))
		return inflow_ioctl(socket, sock, command, argument);
	if (socket && (command == SIOCOUTQ || command == SIOCOUTQNSD) &&
	    READ_ONCE(socket->out.flow.position))
		return outflow_ioctl(socket, command == SIOCOUTQNSD, (int __user *)argument);
	return tcp_of(sock)->ioctl(sock, command, argument);
}

/* For an option that works on TCP's queues directly, and must wait until those have the stream. */
static void return_to_tcp(struct rr_socket *socket, const char *option)
{
	if (rr_socket_is_plain(socket))
		return;
	rr_socket_go_back(socket, "the program has used %s", option);
	rr_socket_shut_down(socket, 0);
}

static bool adds_protection(int level, int name)
{
	return (level == SOL_TCP && (name == TCP_MD5SIG || name == TCP_MD5SIG_EXT)) ||
	       (level == SOL_IP && (name == IP_IPSEC_POLICY || name == IP_XFRM_POLICY)) ||
	       (level == SOL_IPV6 && (name == IPV6_IPSEC_POLICY || name == IPV6_XFRM_POLICY));
}

static int upgraded_setsockopt(struct socket *sock, int level, int name, sockptr_t value,
			       unsigned int length)
{
	struct rr_socket *socket = state_of(sock);
	int error;

	/* It would replace the socket's operations. */
	if (level == SOL_IPV6 && name == IPV6_ADDRFORM)
		return -EBUSY;
	if (socket && level == SOL_TCP && name == TCP_REPAIR) {
		return_to_tcp(socket, "TCP's repair mode");
		if (!rr_socket_is_plain(socket))
			return -EBUSY;
	}
	error = tcp_of(sock)->setsockopt(sock, level, name, value, length);
	if (error || !socket || rr_socket_is_plain(socket))
		return error;
	if (adds_protection(level, name))
		rr_socket_go_back(socket,
				  "the program has had TCP-MD5 or IPsec protect the connection");
	else if (level == SOL_TCP && (name == TCP_CORK || name == TCP_NODELAY))
		rr_outflow_flush(socket);
	else if (level == SOL_TCP && name == TCP_USER_TIMEOUT && READ_ONCE(socket->out.spill.bytes))
		rr_socket_queue_work(socket);
	return 0;
}

static int upgraded_getsockopt(struct socket *sock, int level, int name, char __user *value,
			       int __user *length)
{
	struct rr_socket *socket = state_of(sock);

	if (socket && level == SOL_TCP && name == TCP_ZEROCOPY_RECEIVE) {
		return_to_tcp(socket, "TCP_ZEROCOPY_RECEIVE");
		if (!rr_flow_is_plain(&socket->in.flow))
			return -EBUSY;
	}
	return tcp_of(sock)->getsockopt(sock, level, name, value, length);
}

static const struct proto_ops *ops_like(const struct proto_ops *tcp)
{
	struct family *family = &families[tcp->family == AF_INET6];
	struct proto_ops *ours = &family->ours;

	mutex_lock(&families_mutex);
	if (!family->tcp) {
		family->tcp = tcp;
		*ours = *tcp;
		ours->owner = THIS_MODULE;
		ours->connect = upgraded_connect;
		ours->listen = upgraded_listen;
		ours->accept = upgraded_accept;
		ours->release = upgraded_release;
		ours->shutdown = upgraded_shutdown;
		ours->sendmsg = upgraded_sendmsg;
		ours->recvmsg = upgraded_recvmsg;
		ours->splice_read = upgraded_splice_read;
		ours->poll = upgraded_poll;
		ours->ioctl = upgraded_ioctl;
		ours->setsockopt = upgraded_setsockopt;
		ours->getsockopt = upgraded_getsockopt;
#ifdef HAVE_SENDPAGE
		ours->sendpage = upgraded_sendpage;
#endif
	}
	mutex_unlock(&families_mutex);
	return family->tcp == tcp ? ours : NULL;
}

/*
 * IPV6_ADDRFORM replaces a socket's operations, and a call of it that began before the upgrade would
 * not pass ours. Kernels that have the option refuse it unless the sock has TCP's very own struct
 * proto, so ours get a copy. That is never freed, because half-open connections and those in
 * TIME_WAIT can point to it after the module has gone.
 */
static int rule_out_addrform(struct sock *sk, struct rr_why *why)
{
	static struct proto *copy;

	if (sk->sk_family != AF_INET6)
		return 0;
	mutex_lock(&families_mutex);
	if (!copy) {
		copy = kmemdup(sk->sk_prot, sizeof(*copy), GFP_KERNEL);
		kmemleak_ignore(copy);
	}
	mutex_unlock(&families_mutex);
	if (!copy)
		return rr_why_set(why, -ENOMEM, "there is no memory to upgrade the socket");
	/* A listener's softirq reads this without the lock. */
	smp_store_release(&sk->sk_prot, copy);
	return 0;
}

static int refuse_taken(struct rr_why *why)
{
	return rr_why_set(why, -EEXIST, "another protocol has taken the socket over");
}

static int check_socket(const struct socket *sock, struct rr_why *why)
{
	const struct sock *sk = sock->sk;
	const struct tcp_ulp_ops *other = inet_csk(sk)->icsk_ulp_ops;

	if (other == &ulp)
		return rr_why_set(why, -EALREADY, "the socket is upgraded already");
	if (other || sk->sk_user_data || sk->sk_prot != sk->sk_prot_creator ||
	    sock->ops->owner == THIS_MODULE)
		return refuse_taken(why);
	if (sock->state != SS_UNCONNECTED ||
	    (sk->sk_state != TCP_CLOSE && sk->sk_state != TCP_LISTEN))
		return rr_why_set(why, -EISCONN, "the socket is connected; upgrade it before that");
	return 0;
}

/**
 * rr_socket_upgrade() - let a socket's connection, or those that it accepts, move onto RDMA
 * @sock: any socket, whose file the caller holds
 * @options: the socket takes a reference of its own
 * @why: receives the cause of a failure
 *
 * Context: Process context. May sleep.
 * Return: 0 or a negative errno.
 */
int rr_socket_upgrade(struct socket *sock, struct rr_socket_options *options, struct rr_why *why)
{
	const struct proto_ops *tcp, *ours = NULL;
	struct sock *sk = sock->sk;
	struct rr_socket *socket;
	int error;

	if (!sk || (sk->sk_family != AF_INET && sk->sk_family != AF_INET6) ||
	    sk->sk_type != SOCK_STREAM || sk->sk_protocol != IPPROTO_TCP)
		return rr_why_set(why, -EPROTONOSUPPORT, "the socket is not a TCP socket");
	socket = rr_socket_alloc(options, rr_socket_work);
	if (!socket)
		return rr_why_set(why, -ENOMEM, "there is no memory to upgrade the socket");
	lock_sock(sk);
	tcp = sock->ops;
	error = check_socket(sock, why);
	if (!error) {
		ours = ops_like(tcp);
		error = ours ? rule_out_addrform(sk, why) : refuse_taken(why);
	}
	if (!error) {
		add_ulp(sk, socket, tcp);
		/* A socket holds the owner of its operations. TCP's sock still holds the former one. */
		__module_get(THIS_MODULE);
		module_put(tcp->owner);
		/* Whoever calls the new operations must find them filled in, and find the state. */
		smp_store_release(&sock->ops, ours);
	}
	release_sock(sk);
	if (error) {
		rr_socket_put(socket);
		return error;
	}
	if (READ_ONCE(sk->sk_state) == TCP_LISTEN)
		begin_listening(socket);
	return 0;
}
