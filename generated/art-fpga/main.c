#include "art.h"

int main(int argc, char **argv) {
    return art_main(argc, argv);
}
