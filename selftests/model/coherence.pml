/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The coherence protocol of Documentation/dsm-protocol.md, for one page and three
 * nodes. Node 0 is the home, and uses the page like the others. Every node loads,
 * stores and evicts for ever, in any order. Node 1 also guesses: it asks for copies that
 * it may never write, and downgrades them, and the home may decline what it asks for.
 *
 * Checked: one writer or many readers; every load, atomic and wait sees the last
 * store; no message meets an empty cell of the tables; and whenever no message
 * can be handled, every request has been answered.
 *
 * -DLOSS=N lets either end give up a link at any moment, for 1 or both of the 2 links.
 * -DWITHOUT=RULE takes out one of the rules below, and the check must then fail.
 *
 * Left out: credits, other than as one class overtaking another; page tables; the
 * times for which holds and bouncing pages delay a recall; and the clocks behind a lease, of which only the outcome is here.
 */

#define RECALL_WAITS_FOR_ITS_GRANT 1
#define EVICTED_PAGE_IS_KEPT 2
#define EVICTED_PAGE_AWAITS_ITS_ACK 3
#define UPGRADE_NEEDS_A_HOLDER 4
#define UPGRADE_NEEDS_A_COPY 5
#define EVERY_RECALL_IS_ANSWERED 6
#define STALE_PUT_IS_IGNORED 7
#define FETCHING_CACHE_ANSWERS_RECALLS 8
#define ATOMIC_RECALLS_ITS_REQUESTER 9
#define WAIT_RECALLS_THE_WRITER 10
#define LOSS_OUTWAITS_THE_LEASE 11
#define LOSS_OF_THE_WRITER_LOSES_THE_PAGE 12
#define LOSS_CANCELS_RECALLS 13
#define STORE_AWAITS_THE_DOWNGRADE 14
#define WRITTEN_PAGE_IS_SENT_BACK 15
#define DECLINED_UPGRADE_STAYS_SHARED 16

#ifndef WITHOUT
#define WITHOUT 0
#endif
#define RULE(rule) (WITHOUT != rule)

#define NODES 3
#define HOME 0
#define GUESSER 1

mtype = { GET, PUT, ATOMIC, WAIT, GRANT, PUT_ACK, ANSWER };
mtype = { INVALID, FETCHING, SHARED, UPGRADING, EXCLUSIVE, EVICTED, UNSHARED, LOST };
/* Exclusive but unwritten, with a GET under way that makes it shared. */
mtype = { DOWNGRADING };

/* A message's flags. Two values of the page are enough, since nothing depends on them. */
#define VALUE 1
#define HAS_PAGE 2
#define WRITE 4
#define HAVE_COPY 8
#define KEEP 16
#define STATUS_LOST 32
#define STATUS_DECLINED 64

/* One queue for each node, class and direction. */
chan requests[NODES] = [3] of { mtype, byte };
chan recalls[NODES] = [2] of { byte };
chan replies[NODES] = [3] of { mtype, byte };
chan recall_acks[NODES] = [2] of { byte };

/* The caches. The home's frame is the backing copy. */
mtype state[NODES] = INVALID;
bit frame[NODES];
bit wants_write[NODES];
bit unwritten; /* of the guesser's exclusive copy */
bit cache_ended[NODES];
/* The grants sent to a node, and those that its recall names, less those it has handled. */
byte grants_sent[NODES];
byte grants_named[NODES];

/* The directory. */
mtype directory = UNSHARED;
byte holders, recalled, home_ended;
chan waiting = [NODES + 2] of { mtype, byte, byte };

/* The observer. One ATOMIC or WAIT at a time keeps the search small. */
bit last_store;
byte caller = NODES;

hidden byte kind, from, flags, conflicts, i, readers, writers;

#define BIT(node) (1 << (node))
#define IN(set, node) ((set & BIT(node)) != 0)
#define IS_EXCLUSIVE(node) (state[node] == EXCLUSIVE || state[node] == DOWNGRADING)
#define READS(node) (state[node] == SHARED || state[node] == UPGRADING || IS_EXCLUSIVE(node))
#define SETTLED(node) (state[node] == INVALID || state[node] == SHARED || state[node] == EXCLUSIVE)
/* A node sends itself no page. */
#define PAGE_OF(sender, link) (link == HOME -> 0 : HAS_PAGE | frame[sender])
#define when(condition, action) if :: condition -> action :: else fi

#define to_home(node, send) when(!IN(home_ended, node), send)
#define to_cache(node, send) when(!cache_ended[node], send)

inline take_page(node)
{
	when(flags & HAS_PAGE, frame[node] = flags & VALUE)
}

inline store(node)
{
	assert(frame[node] == last_store);
	last_store = !last_store;
	frame[node] = last_store
}

/* Covers every load that could happen now. */
inline check_copies()
{
	readers = 0;
	writers = 0;
	for (i : 0 .. NODES - 1) {
		when(READS(i), readers++; assert(frame[i] == last_store));
		when(state[i] == EXCLUSIVE, writers++)
	}
	assert(writers == 0 || readers == 1)
}

inline drop_copy(node, next)
{
	state[node] = next;
	when(node == GUESSER, unwritten = 0);
	when(node != HOME, frame[node] = 0)
}

inline request(node, what, how, next)
{
	to_home(node, requests[node] ! what(how));
	wants_write[node] = (((how) & WRITE) != 0);
	state[node] = next
}

inline handle_recall(node)
{
	recalls[node] ? flags;
	assert(len(recalls[node]) == 0 || !RULE(EVERY_RECALL_IS_ANSWERED));
	if
	:: IS_EXCLUSIVE(node) ->
		to_home(node, recall_acks[node] !
			(node == GUESSER && unwritten -> 0 : PAGE_OF(node, node)) | flags);
		when(node == GUESSER, unwritten = 0);
		if
		/* Like an upgrade, a downgrade then has a shared copy and awaits a grant. */
		:: flags & KEEP -> state[node] = (state[node] == EXCLUSIVE -> SHARED : UPGRADING)
		:: else -> drop_copy(node, (state[node] == EXCLUSIVE -> INVALID : FETCHING))
		fi
	:: state[node] == EVICTED && RULE(EVICTED_PAGE_IS_KEPT) ->
		to_home(node, recall_acks[node] ! PAGE_OF(node, node))
	:: else ->
		to_home(node, recall_acks[node] ! 0);
		when(state[node] == SHARED, drop_copy(node, INVALID));
		when(state[node] == UPGRADING, drop_copy(node, FETCHING))
	fi
}

inline handle_reply(node)
{
	replies[node] ? kind, flags;
	if
	:: kind == GRANT ->
		assert(state[node] == FETCHING || state[node] == UPGRADING ||
		       state[node] == DOWNGRADING);
		grants_sent[node]--;
		when(grants_named[node] > 0, grants_named[node]--);
		take_page(node);
		if
		:: flags & STATUS_LOST -> drop_copy(node, INVALID)
		:: flags & STATUS_DECLINED ->
			if
			:: state[node] == FETCHING -> state[node] = INVALID
			:: else -> state[node] = (RULE(DECLINED_UPGRADE_STAYS_SHARED) -> SHARED : EXCLUSIVE)
			fi
		:: else -> state[node] = (wants_write[node] -> EXCLUSIVE : SHARED)
		fi;
		when(node == GUESSER, unwritten = (state[node] == EXCLUSIVE));
		wants_write[node] = 0
	:: kind == PUT_ACK ->
		assert(state[node] == EVICTED || !RULE(EVICTED_PAGE_AWAITS_ITS_ACK));
		when(state[node] == EVICTED, drop_copy(node, INVALID))
	:: kind == ANSWER ->
		caller = NODES
	fi
}

#define RUNS(node) (!cache_ended[node])
#define RECALL_IS_DUE(node) (len(recalls[node]) > 0 && \
	(grants_named[node] == 0 || !RULE(RECALL_WAITS_FOR_ITS_GRANT)) && \
	(state[node] != FETCHING || RULE(FETCHING_CACHE_ANSWERS_RECALLS)))

active [NODES] proctype cache()
{
end:	do
	:: d_step { RUNS(_pid) && state[_pid] == INVALID -> request(_pid, GET, 0, FETCHING) }
	:: d_step { RUNS(_pid) && state[_pid] == INVALID -> request(_pid, GET, WRITE, FETCHING) }
	:: d_step {
		RUNS(_pid) && state[_pid] == SHARED ->
		request(_pid, GET, WRITE | HAVE_COPY, UPGRADING)
	}
	:: d_step {
		RUNS(_pid) && (state[_pid] == EXCLUSIVE ||
			       state[_pid] == DOWNGRADING && !RULE(STORE_AWAITS_THE_DOWNGRADE)) ->
		store(_pid);
		when(_pid == GUESSER && RULE(WRITTEN_PAGE_IS_SENT_BACK), unwritten = 0)
	}
	:: d_step {
		RUNS(_pid) && _pid == GUESSER && state[_pid] == EXCLUSIVE && unwritten ->
		request(_pid, GET, HAVE_COPY, DOWNGRADING)
	}
	:: d_step {
		RUNS(_pid) && state[_pid] == SHARED && _pid != HOME -> drop_copy(_pid, INVALID)
	}
	:: d_step {
		RUNS(_pid) && state[_pid] == EXCLUSIVE && _pid != HOME ->
		request(_pid, PUT, PAGE_OF(_pid, _pid), EVICTED);
		when(!RULE(EVICTED_PAGE_AWAITS_ITS_ACK), drop_copy(_pid, INVALID))
	}
	:: d_step {
		RUNS(_pid) && caller == NODES ->
		caller = _pid;
		to_home(_pid, requests[_pid] ! ATOMIC(0))
	}
	:: d_step {
		RUNS(_pid) && caller == NODES ->
		caller = _pid;
		to_home(_pid, requests[_pid] ! WAIT(0))
	}
	:: d_step { RECALL_IS_DUE(_pid) -> handle_recall(_pid); check_copies() }
	:: d_step { nempty(replies[_pid]) -> handle_reply(_pid); check_copies() }
	od
}

/* For the request in kind, from and flags. */
inline find_conflicts()
{
	conflicts = (directory == EXCLUSIVE -> holders : 0);
	if
	:: kind == GET -> conflicts = (flags & WRITE -> holders : conflicts) & ~BIT(from)
	:: kind == ATOMIC ->
		conflicts = holders & ~BIT(HOME);
		when(!RULE(ATOMIC_RECALLS_ITS_REQUESTER), conflicts = conflicts & ~BIT(from))
	:: kind == WAIT ->
		conflicts = (RULE(WAIT_RECALLS_THE_WRITER) -> conflicts & ~BIT(HOME) : 0)
	fi
}

inline recall_conflicts()
{
	for (i : 0 .. NODES - 1) {
		if
		:: IN(conflicts, i) && !IN(recalled, i) && !IN(home_ended, i) ->
			recalled = recalled | BIT(i);
			to_cache(i, grants_named[i] = grants_sent[i];
				 recalls[i] ! (kind == ATOMIC || (flags & WRITE) -> 0 : KEEP))
		:: else
		fi
	}
}

#define NEEDS_NO_PAGE (((flags & HAVE_COPY) || !RULE(UPGRADE_NEEDS_A_COPY)) && \
	(IN(holders, from) || !RULE(UPGRADE_NEEDS_A_HOLDER) && (flags & HAVE_COPY)))

inline grant(how)
{
	to_cache(from, grants_sent[from]++; replies[from] ! GRANT(how))
}

inline serve()
{
	if
	:: kind == GET && directory == LOST -> grant(STATUS_LOST)
	:: kind == GET && directory != LOST ->
		grant((NEEDS_NO_PAGE -> 0 : PAGE_OF(HOME, from)));
		holders = holders | BIT(from);
		directory = (flags & WRITE -> EXCLUSIVE : SHARED)
	:: kind != GET ->
		when(directory != LOST, assert(frame[HOME] == last_store));
		when(directory != LOST && kind == ATOMIC, store(HOME));
		to_cache(from, replies[from] ! ANSWER(0))
	fi
}

inline serve_in_order()
{
	do
	:: nempty(waiting) ->
		waiting ? <kind, from, flags>;
		find_conflicts();
		recall_conflicts();
		when(conflicts || recalled && RULE(EVERY_RECALL_IS_ANSWERED), break);
		waiting ? _, _, _;
		serve()
	:: empty(waiting) -> break
	od;
	check_copies()
}

inline drop_holder(node)
{
	holders = holders & ~BIT(node);
	when(holders == 0 && directory != LOST, directory = UNSHARED)
}

#define OWNS(node) (directory == EXCLUSIVE && IN(holders, node))

inline handle_request(node)
{
	requests[node] ? kind, flags;
	if
	:: kind == PUT ->
		when(OWNS(node) || !RULE(STALE_PUT_IS_IGNORED), take_page(HOME); drop_holder(node));
		to_cache(node, replies[node] ! PUT_ACK(0))
	:: else -> waiting ! kind, node, flags
	fi
}

inline handle_recall_ack(node)
{
	recall_acks[node] ? flags;
	recalled = recalled & ~BIT(node);
	when(OWNS(node), take_page(HOME));
	if
	:: OWNS(node) && (flags & KEEP) -> directory = SHARED
	:: else -> drop_holder(node)
	fi
}

active [NODES] proctype home()
{
#define PEER (_pid - NODES)
end:	do
	:: d_step { nempty(requests[PEER]) -> handle_request(PEER); serve_in_order() }
	/* Any GET but a downgrade may be a guess. */
	:: d_step {
		PEER == GUESSER && (requests[PEER] ? [GET, 0] || requests[PEER] ? [GET, WRITE] ||
				    requests[PEER] ? [GET, eval(WRITE | HAVE_COPY)]) ->
		requests[PEER] ? _, _;
		from = PEER;
		grant(STATUS_DECLINED)
	}
	/* So may one that waits only for a lost node's lease. */
	:: d_step {
		PEER == GUESSER && !recalled && (waiting ? [GET, GUESSER, WRITE] ||
						 waiting ? [GET, GUESSER, eval(WRITE | HAVE_COPY)]) ->
		waiting ? _, from, _;
		grant(STATUS_DECLINED);
		serve_in_order()
	}
	:: d_step { nempty(recall_acks[PEER]) -> handle_recall_ack(PEER); serve_in_order() }
	od
}

#ifdef LOSS
inline end_at_cache(node)
{
	cache_ended[node] = 1;
	do
	:: len(recalls[node]) -> recalls[node] ? _
	:: len(replies[node]) -> replies[node] ? _, _
	:: else -> break
	od;
	drop_copy(node, INVALID);
	wants_write[node] = 0;
	grants_sent[node] = 0;
	grants_named[node] = 0
}

inline end_at_home(node)
{
	home_ended = home_ended | BIT(node);
	do
	:: len(requests[node]) -> requests[node] ? _, _
	:: len(recall_acks[node]) -> recall_acks[node] ? _
	:: waiting ?? [_, eval(node), _] -> waiting ?? _, eval(node), _
	:: else -> break
	od;
	when(RULE(LOSS_CANCELS_RECALLS), recalled = recalled & ~BIT(node));
	when(OWNS(node) && RULE(LOSS_OF_THE_WRITER_LOSES_THE_PAGE), holders = 0; directory = LOST)
}

/* Either end may go first. */
active [LOSS] proctype link()
{
#define FAR (_pid - 2 * NODES + 1)
#define BOTH_ENDED (cache_ended[FAR] && IN(home_ended, FAR))
end:	do
	:: d_step { !cache_ended[FAR] -> end_at_cache(FAR) }
	:: d_step {
		!IN(home_ended, FAR) ->
		end_at_home(FAR);
		serve_in_order()
	}
	:: d_step {
		IN(home_ended, FAR) && IN(holders, FAR) &&
		(cache_ended[FAR] || !RULE(LOSS_OUTWAITS_THE_LEASE)) ->
		drop_holder(FAR);
		serve_in_order()
	}
	:: d_step { BOTH_ENDED && caller == FAR -> caller = NODES }
	od
}
#endif

#define LOSS_IS_OVER(node) (IN(home_ended, node) == cache_ended[node] && \
	(RUNS(node) || !IN(holders, node) && caller != node))
#define QUIET(node) (len(requests[node]) + len(replies[node]) + len(recall_acks[node]) == 0 && \
	!RECALL_IS_DUE(node) && LOSS_IS_OVER(node))

/* Some node can always hit or evict, so spin's own test would see no deadlock. */
active proctype deadlock()
{
end:	do
	:: d_step {
		QUIET(0) && QUIET(1) && QUIET(2) ->
		assert(len(waiting) == 0 && caller == NODES);
		assert(SETTLED(0) && SETTLED(1) && SETTLED(2))
	}
	od
}
