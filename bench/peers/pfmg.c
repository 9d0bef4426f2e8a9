// The problem of bench/models/poisson.koshi, by hypre's PFMG on MPI ranks. Usage: pfmg CELLS_A_SIDE
// It tries the solver alone and under conjugate gradients, with each smoother, and gives the fastest.
#include "seconds.h"

#include <HYPRE_struct_ls.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { ENTRIES = 4, WEIGHTED_JACOBI = 1, RED_BLACK = 2, MOST_TURNS = 200 };

static const double tolerance = 1e-8;

typedef struct {
    int side, low[3], high[3];
    size_t cells;
    double *values;
    HYPRE_StructMatrix matrix;
    HYPRE_StructVector source, unknown;
} Problem;

typedef struct {
    int smoother, skips, accelerates, turns;
    double seconds;
} Method;

static void place_of(const Problem *problem, size_t cell, int index[3]) {
    size_t side = (size_t)problem->side;
    index[0] = (int)(cell % side);
    index[1] = (int)(cell / side % side);
    index[2] = (int)(cell / side / side) + problem->low[2];
}

// The matrix is symmetric, so it holds the diagonal and the couplings to the cells below.
static void fill_matrix(Problem *problem, HYPRE_StructGrid grid) {
    HYPRE_StructStencil stencil;
    HYPRE_StructStencilCreate(3, ENTRIES, &stencil);
    for (int entry = 0; entry < ENTRIES; entry++)
        HYPRE_StructStencilSetElement(stencil, entry, (int[]){-(entry == 1), -(entry == 2), -(entry == 3)});
    HYPRE_StructMatrixCreate(MPI_COMM_WORLD, grid, stencil, &problem->matrix);
    HYPRE_StructMatrixSetSymmetric(problem->matrix, 1);
    HYPRE_StructMatrixInitialize(problem->matrix);
    double coupling = (double)problem->side * problem->side;
    for (size_t cell = 0; cell < problem->cells; cell++) {
        double *row = problem->values + ENTRIES * cell;
        int index[3];
        place_of(problem, cell, index);
        row[0] = 6 * coupling;
        for (int axis = 0; axis < 3; axis++) {
            row[0] += coupling * ((index[axis] == 0) + (index[axis] == problem->side - 1));
            row[1 + axis] = index[axis] ? -coupling : 0;
        }
    }
    HYPRE_StructMatrixSetBoxValues(problem->matrix, problem->low, problem->high, ENTRIES, (int[]){0, 1, 2, 3},
                                   problem->values);
    HYPRE_StructMatrixAssemble(problem->matrix);
}

static void fill_source(Problem *problem, HYPRE_StructGrid grid) {
    for (size_t cell = 0; cell < problem->cells; cell++) {
        int index[3];
        place_of(problem, cell, index);
        double x = (index[0] + 0.5) / problem->side, y = (index[1] + 0.5) / problem->side,
               z = (index[2] + 0.5) / problem->side;
        problem->values[cell] = 1 + x * y + 40 * exp(-100 * (pow(x - 0.3, 2) + pow(y - 0.6, 2) + pow(z - 0.5, 2)));
    }
    HYPRE_StructVector *vectors[] = {&problem->source, &problem->unknown};
    for (int k = 0; k < 2; k++) {
        HYPRE_StructVectorCreate(MPI_COMM_WORLD, grid, vectors[k]);
        HYPRE_StructVectorInitialize(*vectors[k]);
        HYPRE_StructVectorSetBoxValues(*vectors[k], problem->low, problem->high, problem->values);
        HYPRE_StructVectorAssemble(*vectors[k]);
    }
}

static int accelerate(const Problem *problem, HYPRE_StructSolver multigrid) {
    HYPRE_StructSolver gradients;
    int turns;
    HYPRE_StructPCGCreate(MPI_COMM_WORLD, &gradients);
    HYPRE_StructPCGSetTol(gradients, tolerance);
    HYPRE_StructPCGSetTwoNorm(gradients, 1);
    HYPRE_StructPCGSetMaxIter(gradients, MOST_TURNS);
    HYPRE_StructPCGSetPrecond(gradients, HYPRE_StructPFMGSolve, HYPRE_StructPFMGSetup, multigrid);
    HYPRE_StructPCGSetup(gradients, problem->matrix, problem->source, problem->unknown);
    HYPRE_StructPCGSolve(gradients, problem->matrix, problem->source, problem->unknown);
    HYPRE_StructPCGGetNumIterations(gradients, &turns);
    HYPRE_StructPCGDestroy(gradients);
    return turns;
}

// The time has the solver's set-up, but not the matrix's assembly.
static void solve(const Problem *problem, Method *method) {
    HYPRE_StructSolver multigrid;
    HYPRE_StructVectorSetConstantValues(problem->unknown, 0);
    MPI_Barrier(MPI_COMM_WORLD);
    double start = seconds_now();
    HYPRE_StructPFMGCreate(MPI_COMM_WORLD, &multigrid);
    HYPRE_StructPFMGSetRelaxType(multigrid, method->smoother);
    HYPRE_StructPFMGSetRAPType(multigrid, 1);
    HYPRE_StructPFMGSetSkipRelax(multigrid, method->skips);
    HYPRE_StructPFMGSetZeroGuess(multigrid);
    HYPRE_StructPFMGSetTol(multigrid, method->accelerates ? 0 : tolerance);
    HYPRE_StructPFMGSetMaxIter(multigrid, method->accelerates ? 1 : MOST_TURNS);
    if (method->accelerates) {
        method->turns = accelerate(problem, multigrid);
    } else {
        HYPRE_StructPFMGSetup(multigrid, problem->matrix, problem->source, problem->unknown);
        HYPRE_StructPFMGSolve(multigrid, problem->matrix, problem->source, problem->unknown);
        HYPRE_StructPFMGGetNumIterations(multigrid, &method->turns);
    }
    method->seconds = seconds_now() - start;
    MPI_Bcast(&method->seconds, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    HYPRE_StructPFMGDestroy(multigrid);
}

static double mean_of_unknown(Problem *problem) {
    double own = 0, sum = 0;
    HYPRE_StructVectorGetBoxValues(problem->unknown, problem->low, problem->high, problem->values);
    for (size_t cell = 0; cell < problem->cells; cell++)
        own += problem->values[cell];
    MPI_Allreduce(&own, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return sum / pow(problem->side, 3);
}

static Method fastest_method(const Problem *problem) {
    Method best = {.seconds = INFINITY};
    for (int k = 0; k < 8; k++) {
        Method method = {k & 1 ? RED_BLACK : WEIGHTED_JACOBI, k >> 1 & 1, .accelerates = k >> 2};
        solve(problem, &method);
        best = method.seconds < best.seconds && method.turns < MOST_TURNS ? method : best;
    }
    for (int repeat = 0; repeat < 2; repeat++) {
        Method again = best;
        solve(problem, &again);
        best.seconds = fmin(best.seconds, again.seconds);
    }
    return best;
}

int main(int argc, char **argv) {
    int rank, ranks, side = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 128;
    MPI_Init(&argc, &argv);
    HYPRE_Init();
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    Problem problem = {side, {0, 0, side * rank / ranks}, .high = {side - 1, side - 1, side * (rank + 1) / ranks - 1}};
    problem.cells = (size_t)side * (size_t)side * (size_t)(problem.high[2] - problem.low[2] + 1);
    problem.values = calloc(ENTRIES * problem.cells, sizeof(double));
    if (!problem.values)
        return MPI_Abort(MPI_COMM_WORLD, 1);
    HYPRE_StructGrid grid;
    HYPRE_StructGridCreate(MPI_COMM_WORLD, 3, &grid);
    HYPRE_StructGridSetExtents(grid, problem.low, problem.high);
    HYPRE_StructGridAssemble(grid);
    fill_matrix(&problem, grid);
    fill_source(&problem, grid);
    Method best = fastest_method(&problem);
    double mean = mean_of_unknown(&problem);
    if (rank == 0)
        printf("{\"seconds\": %.6g, \"turns\": %d, \"mean\": %.12g, \"method\": \"%s%s\"}\n", best.seconds, best.turns,
               mean, best.smoother == RED_BLACK ? "red-black" : "Jacobi",
               best.accelerates ? ", in conjugate gradients" : "");
    free(problem.values);
    HYPRE_Finalize();
    return MPI_Finalize();
}
