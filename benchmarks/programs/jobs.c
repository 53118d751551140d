// Reads lines of "arrival work" in seconds, does each job's CPU work on one of N threads, and prints
// each job's latency. Arrivals do not wait for earlier jobs, as with real clients.
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { MOST_JOBS = 1 << 18, MOST_THREADS = 16 };
static struct { double arrival, work, latency; } jobs[MOST_JOBS];
static atomic_int next;
static int count;
static double start;

static double now(clockid_t clock) {
  struct timespec t;
  clock_gettime(clock, &t);
  return t.tv_sec + t.tv_nsec / 1e9;
}

static void *serve(void *unused) {
  for (int i; (i = next++) < count;) {
    double due = start + jobs[i].arrival;
    struct timespec t = {(time_t)due, (long)((due - (time_t)due) * 1e9)};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &t, NULL);
    double until = now(CLOCK_THREAD_CPUTIME_ID) + jobs[i].work;
    while (now(CLOCK_THREAD_CPUTIME_ID) < until)
      for (volatile int spin = 0; spin < 20000; spin++) {}
    jobs[i].latency = now(CLOCK_MONOTONIC) - due;
  }
  return unused;
}

int main(int argc, char **argv) {
  int threads = argc == 2 ? atoi(argv[1]) : 0;
  if (threads < 1 || threads > MOST_THREADS) return fputs("usage: jobs THREADS\n", stderr), 2;
  while (count < MOST_JOBS && scanf("%lf %lf", &jobs[count].arrival, &jobs[count].work) == 2) count++;
  pthread_t workers[MOST_THREADS];
  start = now(CLOCK_MONOTONIC);
  for (int i = 0; i < threads; i++) pthread_create(&workers[i], NULL, serve, NULL);
  for (int i = 0; i < threads; i++) pthread_join(workers[i], NULL);
  for (int i = 0; i < count; i++) printf("%f\n", jobs[i].latency);
}
