#include "takeda.h"

int main(int argc, char **argv) {
    return takeda_main(argc, argv);
}
