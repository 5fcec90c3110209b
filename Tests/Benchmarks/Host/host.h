// What a runtime costs its host. Each runtime links host.c, and supplies a way to submit.
#pragma once

// `submit(i)` has the runtime call host_body(i) on its pool.
int host_main(int argc, char **argv, void (*submit)(long i));
void host_body(long i);
