#include "heat.h"

int main(int argc, char **argv) {
    return heat_main(argc, argv);
}
