// A program counts the expectations that fail, and prints `ok` if there is none.
#pragma once
#include <cstdio>

static int failures;

#define IS(got, wanted)                                                                   \
  do {                                                                                    \
    long long got_ = (long long)(got), wanted_ = (long long)(wanted);                     \
    if (got_ != wanted_) failures++, printf("line %d: %lld is not %lld\n", __LINE__, got_, wanted_); \
  } while (0)
#define OK(call) IS(call, 0)

static int verdict() {
  if (!failures) puts("ok");
  return failures != 0;
}
