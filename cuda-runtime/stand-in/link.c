// The program's end of its link to `warpsafe run`, which src/link.rs describes, and the hooks that
// see the host's own accesses.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

typedef uint64_t word;

enum { ARGUMENTS = 14, FRAMES = 48, RANGES = 128, GAPS = 64, LINGER = 50 };
enum { HELLO = 1 << 16, RESULT, ACCESS, EXIT };
enum { IS_WRITE = 1, IS_POISON = 2, IS_NUMBER = 4 };

typedef struct { word number, arguments[ARGUMENTS], frames; void* stack[FRAMES]; } Request;
typedef struct { word (*function)(word, word, word); word values[3]; } Reply;
typedef struct { word start, end; } Range;

// `warpsafe run` writes this. An access to one of the sorted ranges has to be shown to it, and so
// has a load of a word that starts with `poison`.
static volatile struct { word generation, poison, count; Range all, ranges[RANGES]; } watch;

static __thread int connection = -1, is_inside;
// For some instructions, bytes that they may touch without asking, for one generation.
static __thread struct { word place, generation; Range bytes; } gaps[GAPS];
static pthread_key_t closer;
static int is_linked;
// It tells this program from the one that had its process before an `exec`.
static word birth;

static word quit(void) {
  fflush(NULL);
  _exit(2);
}

// What `warpsafe run` has the program do, by the numbers of its `Service`.
static word serve(word service, word start, word bytes) {
  void* at = (void*)start;
  switch (service) {
    case 0: return (word)mmap(at, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    case 1: return madvise(at, bytes, MADV_DONTNEED);
    case 2: return munmap(at, bytes);
    case 3: return (word)malloc(bytes);
    case 4: return fwrite(at, 1, bytes, stdout), free(at), 0;
    case 5: return (word)dlsym(dlopen("libcudart.so.13", RTLD_NOW | RTLD_NOLOAD), at);
    default: return quit();
  }
}

static void give_up(const char* why) {
  fprintf(stderr, "error: %s\n", why);
  quit();
}

static long microseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

// Most replies come sooner than a thread that sleeps could be woken.
static void linger(void) {
  struct pollfd socket = {connection, POLLIN, 0};
  for (long start = microseconds(); !poll(&socket, 1, 0) && microseconds() - start < LINGER;) sched_yield();
}

static Reply exchange(Request* request) {
  for (Reply reply;;) {
    ssize_t done;
    while ((done = send(connection, request, sizeof *request, MSG_NOSIGNAL)) < 0 && errno == EINTR) {}
    if (done == sizeof *request)
      for (linger(); (done = recv(connection, &reply, sizeof reply, MSG_WAITALL)) < 0 && errno == EINTR;) {}
    if (done != sizeof reply) give_up("`warpsafe run` has ended");
    if (!reply.function) return reply;
    is_inside = reply.function == serve;
    word result = reply.function(reply.values[0], reply.values[1], reply.values[2]);
    is_inside = 1;
    request->number = RESULT, request->arguments[0] = result;
  }
}

static void hang_up(void* unused) {
  (void)unused;
  close(connection);
  connection = -1;
}

static void after_fork(void) {
  if (connection >= 0) hang_up(NULL);
  watch.count = watch.poison = watch.all.end = is_linked = 0;
}

__attribute__((constructor)) static void start(void) {
  birth = microseconds();
  pthread_key_create(&closer, hang_up);
  pthread_atfork(NULL, NULL, after_fork);
}

static void dial(const char* path) {
  struct sockaddr_un address = {.sun_family = AF_UNIX};
  snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
  connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (connect(connection, (struct sockaddr*)&address, sizeof address)) give_up("`warpsafe run` has ended");
  // The first connection keeps the process's device for as long as the process lives.
  if (__atomic_exchange_n(&is_linked, 1, __ATOMIC_RELAXED)) pthread_setspecific(closer, &closer);
  exchange(&(Request){.number = HELLO, .arguments = {getpid(), (word)&watch, (word)serve, birth}});
}

static Reply ask(Request* request) {
  int saved = errno, was_inside = is_inside;
  is_inside = 1;
  if (connection < 0) dial(getenv("WARPSAFE_SOCKET") ?: "");
  request->frames = backtrace(request->stack, FRAMES);
  Reply reply = exchange(request);
  errno = saved, is_inside = was_inside;
  return reply;
}

word warpsafe_call(word number, const word* arguments) {
  if (!is_linked && !getenv("WARPSAFE_SOCKET")) {
    // A program may well be started only to list its tests.
    if (number < REGISTRATIONS) return 0;
    give_up("this program was built by `warpsafe nvcc`; start it as `warpsafe run -- PROGRAM`");
  }
  Request request = {.number = number};
  for (int n = 0; n < ARGUMENTS; n++) request.arguments[n] = arguments[n];
  return ask(&request).values[0];
}

__attribute__((destructor)) static void end(void) {
  if (is_linked) ask(&(Request){.number = EXIT});
}

static int is_watched(word start, word end) {
  word low = 0, count = watch.count, high = count;
  while (low < high) {
    word middle = (low + high) / 2;
    if (watch.ranges[middle].end <= start) low = middle + 1; else high = middle;
  }
  return low < count && watch.ranges[low].start < end;
}

__attribute__((noinline)) static void show(word start, word bytes, word flags, word place) {
  __auto_type gap = &gaps[(place ^ place >> 6) % GAPS];
  word generation = watch.generation;
  place = place * 4 + flags;
  if (is_inside || (gap->place == place && gap->generation == generation &&
                    gap->bytes.start <= start && start + bytes <= gap->bytes.end))
    return;
  Reply reply = ask(&(Request){.number = ACCESS, .arguments = {start, bytes, flags}});
  *gap = (__typeof__(*gap)){place, generation, {reply.values[0], reply.values[1]}};
}

static inline __attribute__((always_inline)) void see(const void* at, word bytes, word flags) {
  word start = (word)at, end = start + bytes;
  int is_due = start >> 47 || (start < watch.all.end && end > watch.all.start && is_watched(start, end));
  if (flags == IS_NUMBER) flags = watch.poison && !(start >> 47) && *(uint32_t*)(start & ~3) >> 8 == watch.poison ? IS_POISON : 0;
  if ((is_due || flags == IS_POISON) && bytes && is_linked) show(start, bytes, flags, (word)__builtin_return_address(0));
}

// gcc calls these under `-fsanitize=kernel-address`.
#define HOOKS(bytes)                                                                              \
  void __asan_load##bytes##_noabort(void* at) { see(at, bytes, bytes <= 8 ? IS_NUMBER : 0); }     \
  void __asan_store##bytes##_noabort(void* at) { see(at, bytes, IS_WRITE); }
HOOKS(1) HOOKS(2) HOOKS(4) HOOKS(8) HOOKS(16)
void __asan_loadN_noabort(void* at, size_t bytes) { see(at, bytes, 0); }
void __asan_storeN_noabort(void* at, size_t bytes) { see(at, bytes, IS_WRITE); }
void __asan_handle_no_return(void) {}
void __asan_before_dynamic_init(void) {}
void __asan_after_dynamic_init(void) {}

// gcc leaves the C library's accesses to the C library.
#define NEXT(name) ({ static __typeof__(name)* next; next ?: (next = dlsym(RTLD_NEXT, #name)); })

void* memmove(void* to, const void* from, size_t bytes) {
  see(from, bytes, 0), see(to, bytes, IS_WRITE);
  return NEXT(memmove)(to, from, bytes);
}

void* memcpy(void* to, const void* from, size_t bytes) __attribute__((alias("memmove")));

void* memset(void* to, int byte, size_t bytes) {
  see(to, bytes, IS_WRITE);
  return NEXT(memset)(to, byte, bytes);
}

int memcmp(const void* one, const void* other, size_t bytes) {
  see(one, bytes, 0), see(other, bytes, 0);
  return NEXT(memcmp)(one, other, bytes);
}

size_t fread(void* to, size_t size, size_t count, FILE* file) {
  see(to, size * count, IS_WRITE);
  return NEXT(fread)(to, size, count, file);
}

size_t fwrite(const void* from, size_t size, size_t count, FILE* file) {
  see(from, size * count, 0);
  return NEXT(fwrite)(from, size, count, file);
}
