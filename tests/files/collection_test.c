#include "files/files_support.h"

#include <stdio.h>
#include <sys/stat.h>

TestSuite(files_collection, .init = files_enter_scratch, .fini = files_leave_scratch);

static void check_index(int frames) {
    char expected[1 << 14] = "", *end = expected;
    for (int k = 0; k < frames; k++)
        end += sprintf(end, "<DataSet timestep=\"%d\" file=\"a_%04d.vtm\"/>\n", k, k);
    sprintf(end, "</Collection>\n</VTKFile>\n");
    cr_assert_str_eq(strstr(files_read("a.pvd"), "<DataSet"), expected);
}

Test(files_collection, the_index_grows_in_place_and_is_whole_when_the_disk_fills) {
    KoshiCollection *collection = koshi_collection_create("a.pvd", NULL, 0, &files_error);
    struct stat first, latest;
    FILES_OK(collection && koshi_collection_end_frame(collection, 0, &files_error) && stat("a.pvd", &first) == 0);
    files_limit_size(1000);
    int frames = 1;
    while (frames < 100 && koshi_collection_end_frame(collection, frames, &files_error)) {
        check_index(++frames);
        cr_assert(stat("a.pvd", &latest) == 0 && latest.st_ino == first.st_ino);
    }
    FILES_FAILS(frames == 100, KOSHI_SYSTEM_FAULT, "cannot write a.pvd: File too large");
    check_index(frames);
    koshi_collection_close(collection);
}
