// SPDX-License-Identifier: GPL-2.0
/*
 * Lets SMC-R use an RDMA device, as smc-tools would if Debian had them. The device and its network
 * interface need one physical network id, and version 2, the only one on rxe, an enterprise id.
 */
#include <linux/smc.h>
#include <netlink/genl/ctrl.h>
#include <netlink/genl/genl.h>

#include "transport.h"

#define NETWORK_ID "BENCH"
#define ENTERPRISE_ID "BENCH                           "

static struct nl_sock *netlink;

static struct nl_msg *new_request(const char *family_name, int command)
{
	int family = genl_ctrl_resolve(netlink, family_name);
	struct nl_msg *request = nlmsg_alloc();

	if (family < 0)
		errx(1, "%s: %s", family_name, nl_geterror(family));
	CHECK(request && genlmsg_put(request, NL_AUTO_PORT, NL_AUTO_SEQ, family, 0, 0, command, 1));
	return request;
}

static void submit(struct nl_msg *request, int attribute, const char *value)
{
	int error = nla_put_string(request, attribute, value) ?: nl_send_sync(netlink, request);

	if (error)
		errx(1, "%s: %s", value, nl_geterror(error));
}

static void join_network(int kind, const char *device)
{
	struct nl_msg *request = new_request(SMCR_GENL_FAMILY_NAME, SMC_PNETID_ADD);

	CHECK(!nla_put_string(request, SMC_PNETID_NAME, NETWORK_ID));
	submit(request, kind, device);
}

int main(int argc, char **argv)
{
	if (argc != 3)
		errx(2, "usage: smc_enable INTERFACE RDMA-DEVICE");
	netlink = nl_socket_alloc();
	CHECK(netlink && !genl_connect(netlink));
	join_network(SMC_PNETID_ETHNAME, argv[1]);
	join_network(SMC_PNETID_IBNAME, argv[2]);
	submit(new_request(SMC_GENL_FAMILY_NAME, SMC_NETLINK_ADD_UEID), SMC_NLA_EID_TABLE_ENTRY,
	       ENTERPRISE_ID);
	return 0;
}
