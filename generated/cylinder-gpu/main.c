#include "cylinder.h"

int main(int argc, char **argv) {
    return cylinder_main(argc, argv);
}
