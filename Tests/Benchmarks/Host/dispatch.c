#include "host.h"
#include <dispatch/dispatch.h>

static void body(void *i) { host_body((long)i); }
static void submit(long i) {
  dispatch_async_f(dispatch_get_global_queue(DISPATCH_QUEUE_PRIORITY_DEFAULT, 0), (void *)i, body);
}

int main(int argc, char **argv) { return host_main(argc, argv, submit); }
