#include "tsunami.h"

int main(int argc, char **argv) {
    return tsunami_main(argc, argv);
}
