// SPDX-License-Identifier: MIT
/* Starting the user's program, and threads. */
#include <errno.h>
#include <limits.h>
#include <paths.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli.h"

#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127
#define EXIT_SIGNAL_BASE 128

static sigset_t awaited_signals, original_mask;

static int cannot_run(const char *name, int error)
{
	cli_note("cannot run '%s': %s", name, strerror(error));
	return error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

static int why_not_executable(const char *path)
{
	struct stat status;

	if (stat(path, &status) || access(path, X_OK))
		return errno;
	return S_ISREG(status.st_mode) ? 0 : EACCES;
}

static int search_path(const char *name)
{
	const char *folder = getenv("PATH") ?: _PATH_DEFPATH;
	int worst = ENOENT;

	for (;;) {
		int error, length = strcspn(folder, ":");
		char path[PATH_MAX];

		snprintf(path, sizeof(path), "%.*s%s/%s", length, folder, length ? "" : ".", name);
		error = why_not_executable(path);
		if (!error)
			return 0;
		if (!access(path, F_OK))
			worst = error;
		if (!folder[length])
			return worst;
		folder += length + 1;
	}
}

int cli_check_program(const char *name)
{
	int error = strchr(name, '/') ? why_not_executable(name) : search_path(name);

	return error ? cannot_run(name, error) : 0;
}

int cli_start_program(char **argv, int input, int output, pid_t *pid)
{
	static const int signals[] = {
		SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2
	};

	sigemptyset(&awaited_signals);
	for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
		sigaddset(&awaited_signals, signals[i]);
	/* While SIGCHLD is ignored, exit statuses are thrown away. */
	signal(SIGCHLD, SIG_DFL);
	sigprocmask(SIG_BLOCK, &awaited_signals, &original_mask);

	*pid = fork();
	if (*pid > 0)
		return 0;
	sigprocmask(SIG_SETMASK, &original_mask, NULL);
	if (*pid < 0)
		return cli_fail("cannot start '%s': %m", argv[0]);
	if (dup2(input, STDIN_FILENO) >= 0 && dup2(output, STDOUT_FILENO) >= 0)
		execvp(argv[0], argv);
	_exit(cannot_run(argv[0], errno));
}

void cli_pass_signal(pid_t pid, int number, int code)
{
	/* A terminal's keys have signalled our whole process group. */
	if (code != SI_KERNEL || number == SIGHUP || getpgid(pid) != getpgrp())
		kill(pid, number);
}

int cli_wait_program(pid_t pid)
{
	siginfo_t info;
	pid_t ended;
	int status;

	while (!(ended = waitpid(pid, &status, WNOHANG))) {
		if (sigwaitinfo(&awaited_signals, &info) < 0 || info.si_signo == SIGCHLD)
			continue;
		cli_pass_signal(pid, info.si_signo, info.si_code);
	}
	sigprocmask(SIG_SETMASK, &original_mask, NULL);
	if (ended < 0)
		return cli_fail("cannot wait for the program: %m");
	return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_SIGNAL_BASE + WTERMSIG(status);
}

void cli_start_thread(pthread_t *thread, void *(*run)(void *), void *argument)
{
	errno = pthread_create(thread, NULL, run, argument);
	if (errno)
		exit(cli_fail("cannot start a thread: %m"));
}
