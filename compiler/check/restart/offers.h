// The saves that a loop could make when a signal stops it, and how to choose among them.
#ifndef KOSHI_OFFERS_H
#define KOSHI_OFFERS_H

#include "check/restart/resuming.h"

// What changes within a loop, or within any run of statements.
typedef struct {
    const Model *model;
    const List *block;
    Map *changing; // Symbol -> its value if it is a `let`, or else the Symbol
} Scope;

// How sure it is that a save is the one that the loop makes again and again.
typedef enum { AT_ONE_MOMENT, AT_TIMES, REGULARLY } Timing;

// A save, with the condition under which the run makes it at all.
typedef struct {
    const Stmt *save;
    Expr *condition;
    Timing timing;
    bool is_periodic;
} Offer;

Scope scope_of(const Model *model, const List *block);
Expr *without_lets(const Scope *scope, Expr *value);
bool stays_in(const Scope *scope, Expr *value);
// The saves in a block or, given a flag, the statements that raise it.
List *offers_in(const Scope *scope, const List *block, const Expr *flag);
Expr *any_offer_holds(const List *offers);
void add_offers(const Scope *scope, const List *offers, List *block);

#endif
