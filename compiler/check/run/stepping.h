// What keeps the clock with the fields, however the body of an advance is written.
#ifndef KOSHI_STEPPING_H
#define KOSHI_STEPPING_H

#include "check/checker.h"

// ---- stand_ins.c

// The vars that stencils may step by in place of dt.
typedef struct {
    Checker *checker;
    List *vars;  // from time_step_vars
    List *given; // the vars that dt is set to
    List *sets;  // all the assignments of the run block
    Map *shadow; // var -> the hidden var that holds the dt which it was made from
} StandIns;

StandIns stand_ins_of(Checker *checker);
bool sets_dt(const Model *model, const Stmt *stmt);
Expr *assigned_var(const Stmt *set);
bool is_given_to_dt(const StandIns *stand_ins, const Expr *var); // as in dt = h
bool equals_step(const StandIns *stand_ins, Expr *var);          // as dt itself does
Expr *source_of(const StandIns *stand_ins, const Stmt *set);     // the other stand-in that it reads, or NULL
Expr *step_of(StandIns *stand_ins, Expr *var);                   // the dt that it stands for; 0 where that is not known
void add_shadows(StandIns *stand_ins);                           // once step_of has been asked for all that is needed
List *vars_that_step(const StandIns *stand_ins, Expr *values);   // dt or stand-ins, for each term of a new value

// ---- breaks.c

void count_broken_steps(const StandIns *stand_ins);

// ---- time_step.c

Expr *hidden_var(Checker *checker, const char *name, Expr *like);
Stmt *hidden_set(Expr *var, Expr *value);

// ---- stops.c

Expr *runtime_call(HelperId helper, Expr *argument); // after the run itself; the argument may be NULL
Stmt *runtime_statement(HelperId helper, Expr *argument);

#endif
