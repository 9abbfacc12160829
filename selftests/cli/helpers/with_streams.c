// SPDX-License-Identifier: GPL-2.0
/*
 * usage: with_streams non-blocking|terminal PROGRAM...
 * Runs a program with non-blocking standard streams, or with a silent terminal as its input.
 */
#include <err.h>
#include <fcntl.h>
#include <pty.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	int master, slave;

	if (argc < 3)
		errx(2, "usage: with_streams non-blocking|terminal PROGRAM...");
	if (!strcmp(argv[1], "terminal")) {
		if (openpty(&master, &slave, NULL, NULL, NULL) || dup2(slave, STDIN_FILENO) < 0)
			err(1, "terminal");
	} else if (fcntl(STDIN_FILENO, F_SETFL, O_NONBLOCK) ||
		   fcntl(STDOUT_FILENO, F_SETFL, O_NONBLOCK)) {
		err(1, "fcntl");
	}
	execvp(argv[2], argv + 2);
	err(1, "%s", argv[2]);
}
