// SPDX-License-Identifier: GPL-2.0
#include "conn/dial.h"
#include "conn/events.h"
#include "conn/path.h"
#include "conn/state.h"
#include "link/address.h"

/**
 * rr_dial_prepare_first() - make a link for a connector's first handshake, and hold it
 * @conn: the connection
 * @why: receives the cause of a failure
 *
 * Context: Process context. May sleep.
 * Return: as from rr_link_prepare().
 */
struct rr_link *rr_dial_prepare_first(struct rr_conn *conn, struct rr_why *why)
{
	const struct rr_link_terms terms = { .ack_timeout = conn->ack_timeout };
	struct rr_link *link = rr_link_prepare(&conn->config, &conn->request, &terms, why);

	if (!IS_ERR(link))
		rr_conn_hold(conn, link);
	return link;
}

/**
 * rr_dial_retry() - start the first handshake again once its pause is over, or end the connection
 * @conn: one in RR_CONN_RETRYING
 *
 * Context: The connection's worker.
 */
void rr_dial_retry(struct rr_conn *conn)
{
	long left = max_t(long, conn->connect_by - jiffies, 1), pause = conn->retry_at - jiffies;
	struct rr_link *link, *old;
	struct rr_why why;

	if (pause > 0 && !READ_ONCE(conn->error)) {
		kref_get(&conn->references);
		if (!queue_delayed_work(rr_slow_workqueue, &conn->pause, pause))
			rr_conn_put(conn);
		return;
	}
	link = rr_dial_prepare_first(conn, &why);
	spin_lock_bh(&conn->lock);
	if (IS_ERR(link)) {
		rr_conn_end(conn, false, PTR_ERR(link), "%s", why.text);
		spin_unlock_bh(&conn->lock);
		rr_conn_report_end(conn);
		return;
	}
	/* The last link may have failed in an outage, which must not take the whole timeout. */
	if (!conn->retry_due)
		left = min_t(long, left, rr_conn_timeout(conn) / 2);
	conn->retry_due = false;
	conn->phase = RR_CONN_CONNECTING;
	old = rcu_replace_pointer(conn->link, link, lockdep_is_held(&conn->lock));
	if (conn->error)
		rr_link_fail(link, conn->error, "%s", conn->why.text);
	spin_unlock_bh(&conn->lock);

	rr_link_dial(link, conn->config.net, jiffies_to_msecs(left));
	/* A sweep may be looking at it, even if it was an earlier link that was answered. */
	if (rr_link_is_resumable(old) || READ_ONCE(conn->path))
		synchronize_rcu();
	rr_link_put(old);
}

static struct rr_link *prepare(struct rr_conn *conn, unsigned int route)
{
	struct rr_link_request request = conn->request;
	struct rr_link_config config = conn->config;
	struct rr_link_terms terms = { .id = conn->ticket.id };
	struct rr_wire_resume hello = {};
	struct rr_link *link;
	struct rr_why why;

	rr_route_address(conn, route, &request.address);
	if (!request.address.ss_family)
		return ERR_PTR(-EADDRNOTAVAIL);
	/* For a fallback, the routing table chooses the source. */
	if (route)
		request.source.ss_family = AF_UNSPEC;
	rr_address_set_port(&request.source, 0);
	request.parameters = &hello;
	request.parameters_length = sizeof(hello);

	spin_lock_bh(&conn->lock);
	terms.ack_timeout = conn->ack_timeout;
	if (!conn->passive)
		hello.generation = cpu_to_le64(++conn->generation);
	rr_link_count_released(rr_conn_link(conn), hello.released);
	spin_unlock_bh(&conn->lock);

	config.key = rr_key_create(conn->ticket.secret, RR_SECRET_SIZE);
	if (IS_ERR(config.key))
		return ERR_CAST(config.key);
	link = rr_link_prepare(&config, &request, &terms, &why);
	rr_key_put(config.key);
	return link;
}

/* Lists a new dial. If the route has a patient one, this one replaces the other. */
static void enter(struct rr_conn *conn, unsigned int route, struct rr_link *link)
{
	struct rr_link **dial = &conn->outage.dials[2 * route];

	if (*dial)
		dial++;
	if (*dial) {
		rr_link_fail(*dial, -ECANCELED, "a newer dial has taken its place");
		rr_pace_note(&conn->path->pace, -ETIMEDOUT);
	}
	*dial = link;
}

/*
 * An overloaded peer may need longer for an answer than any fixed time, so the patience grows with
 * the outage. It shrinks again towards the peer timeout, to leave time for a fresh dial.
 */
static unsigned int patience_of(const struct rr_conn *conn)
{
	unsigned int lasted_ms = jiffies_to_msecs(jiffies - conn->outage.since);
	unsigned int left_ms =
		conn->config.peer_timeout_ms - min(lasted_ms, conn->config.peer_timeout_ms);

	return max_t(unsigned int, min(lasted_ms, left_ms / 2), RR_PATIENT_MS);
}

/**
 * rr_dial_route() - dial one route of a suspended connection
 * @conn: the connection
 * @route: the route
 * @resumes: &rr_conn.resumes when the dial became due
 *
 * Context: The connection's worker.
 */
void rr_dial_route(struct rr_conn *conn, unsigned int route, u64 resumes)
{
	struct mem_cgroup *previous = rr_account_enter(&conn->account);
	struct rr_link *link = prepare(conn, route);
	unsigned int patience_ms;

	rr_account_leave(previous);
	spin_lock_bh(&conn->lock);
	if (IS_ERR(link)) {
		rr_pace_concluded(&conn->path->pace, conn, PTR_ERR(link));
		spin_unlock_bh(&conn->lock);
		return;
	}
	rr_conn_hold(conn, link);
	/* After any other link, the counts in its HELLO would be out of date. */
	if (rr_conn_awaits_link(conn) && !conn->outage.candidate && conn->resumes == resumes)
		enter(conn, route, link);
	else
		rr_link_fail(link, -ECANCELED, "the dial is not needed");
	patience_ms = patience_of(conn);
	spin_unlock_bh(&conn->lock);
	rr_link_dial(link, conn->config.net, patience_ms);
	rr_link_put(link);
}
