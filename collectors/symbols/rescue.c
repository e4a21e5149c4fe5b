/* SPDX-License-Identifier: MIT */
#include "collectors/symbols/rescue.h"

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"

struct exit_point {
	sigjmp_buf jump;
	bool timed;
};

static __thread struct exit_point *volatile innermost;
static struct sigaction previous;

void rescue_leave(void)
{
	if (!innermost)
		abort();
	siglongjmp(innermost->jump, 1);
}

static void on_sigbus(int number, siginfo_t *info, void *context)
{
	if (info->si_code == SI_TIMER) {
		if (innermost && innermost->timed)
			rescue_leave();
	} else if (innermost && info->si_code == BUS_ADRERR) {
		rescue_leave();
	} else if (previous.sa_flags & SA_SIGINFO) {
		previous.sa_sigaction(number, info, context);
	} else {
		sigaction(number, &previous, NULL);
		raise(number);
	}
}

void rescue_install(void)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	/* SA_NODEFER spares every call the syscall that would save the signal mask. */
	struct sigaction ours = { .sa_sigaction = on_sigbus, .sa_flags = SA_SIGINFO | SA_NODEFER };
	struct sigaction found;

	pthread_mutex_lock(&lock);
	if (sigaction(SIGBUS, &ours, &found) == 0 && found.sa_sigaction != on_sigbus)
		previous = found;
	pthread_mutex_unlock(&lock);
}

static bool call(void (*work)(void *context), void *context, bool timed)
{
	struct exit_point *outer = innermost;
	struct exit_point point;

	point.timed = timed;
	if (sigsetjmp(point.jump, 0)) {
		innermost = outer;
		return false;
	}
	innermost = &point;
	work(context);
	innermost = outer;
	return true;
}

bool rescue_call(void (*work)(void *context), void *context)
{
	return call(work, context, false);
}

bool rescue_call_within(void (*work)(void *context), void *context, unsigned cpu_ms)
{
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGBUS };
	struct timespec limit = timespec_of(cpu_ms * NS_PER_MS);
	timer_t timer;
	bool finished;

	event._sigev_un._tid = gettid();
	if (timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer) < 0)
		return false;
	finished = timer_settime(timer, 0, &(struct itimerspec){ limit, limit }, NULL) == 0 &&
		   call(work, context, true);
	timer_delete(timer);
	return finished;
}
