// One spelling for the name of an output, which the compiler and the runtime share.
#ifndef KOSHI_PATH_H
#define KOSHI_PATH_H

// Drops each `./` and each repeated `/` of a relative path, in place.
void koshi_tidy_path(char *path);

#endif
