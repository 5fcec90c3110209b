#include "pipeline.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_SIZE = 256 << 20 }; /* so that an endless source fails, and the others go on */

static void destroy(void *value) {
  struct bytes *bytes = value;
  free(bytes->data);
  free(bytes);
}

struct bytes *bytes_for_result(oprun_op *op) {
  struct bytes *bytes = calloc(1, sizeof *bytes);
  return bytes && oprun_op_set_result(op, bytes, destroy) == OPRUN_OK ? bytes : NULL;
}

const struct bytes *bytes_from_input(oprun_op *op) {
  return oprun_op_result(oprun_op_dependency(op, 0));
}

int bytes_append(struct bytes *bytes, const void *data, size_t size) {
  size_t needed = bytes->size + size;
  if (needed > MAX_SIZE) return EFBIG;
  if (needed > bytes->capacity) {
    unsigned char *larger = realloc(bytes->data, 2 * needed);
    if (!larger) return ENOMEM;
    bytes->data = larger;
    bytes->capacity = 2 * needed;
  }
  if (size) memcpy(bytes->data + bytes->size, data, size);
  bytes->size = needed;
  return 0;
}
