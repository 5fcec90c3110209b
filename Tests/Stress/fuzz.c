// The random program, with libFuzzer's bytes as its choices.
#include "program.h"

enum { BYTES_AN_ACTION = 8 };

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count) {
  choose_from_bytes(bytes, count);
  run_round(1, (int)(count / BYTES_AN_ACTION));
  return 0;
}
