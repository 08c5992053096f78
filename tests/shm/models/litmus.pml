// Litmus tests of memory.pml. -DSHAPE picks one, and -DA, -DB and -DC give its orders. Each forbids the outcome that
// sequential consistency would, so a violation means that memory.pml allows that outcome.
#include "memory.pml"

hidden byte weak_outcome;

#define X 0
#define Y 1

byte a, b, c, d;

#define message_passing 1
#define fenced_message_passing 2
#define store_buffering 3
#define coherence 4
#define release_sequence 5
#define causality 6
#define independent_reads 7
#define increments 8
#define exchanges 9
#define marked_load 10

#if SHAPE == message_passing
#define FIRST store(X, 1, relaxed); store(Y, 1, A)
#define SECOND load(Y, B, a); load(X, relaxed, b)
#define OUTCOME a && !b

#elif SHAPE == fenced_message_passing
#define FIRST store(X, 1, relaxed); fence(A); store(Y, 1, relaxed)
#define SECOND load(Y, relaxed, a); fence(B); load(X, relaxed, b)
#define OUTCOME a && !b

#elif SHAPE == store_buffering
#define FIRST store(X, 1, C); fence(A); load(Y, C, a)
#define SECOND store(Y, 1, C); fence(B); load(X, C, b)
#define OUTCOME !a && !b

#elif SHAPE == coherence
#define FIRST store(X, 1, A); store(X, 2, A)
#define SECOND load(X, A, a); load(X, A, b)
#define OUTCOME b < a

#elif SHAPE == release_sequence
#define FIRST store(X, 1, relaxed); rmw(Y, c, c + 1, A)
#define SECOND rmw(Y, d, d + 1, relaxed)
#define THIRD load(Y, acquire, a); load(X, relaxed, b)
#define OUTCOME a == 2 && !b

#elif SHAPE == causality
#define FIRST store(X, 1, relaxed)
#define SECOND load(X, relaxed, a); store(Y, 1, A)
#define THIRD load(Y, acquire, b); load(X, relaxed, c)
#define OUTCOME a && b && !c

#elif SHAPE == independent_reads
#define FIRST store(X, 1, release)
#define SECOND store(Y, 1, release)
#define THIRD load(X, acquire, a); fence(A); load(Y, acquire, b)
#define FOURTH load(Y, acquire, c); fence(A); load(X, acquire, d)
#define OUTCOME a && !b && c && !d

#elif SHAPE == increments
#define FIRST rmw(X, a, a + 1, A)
#define SECOND rmw(X, b, b + 1, A)
#define OUTCOME latest(X) != 2

#elif SHAPE == exchanges
#define FIRST compare_exchange(X, 0, 1, A, a)
#define SECOND compare_exchange(X, 0, 2, A, b)
#define OUTCOME (a == 0) == (b == 0)

// Load buffering, as a mark shows it: the second thread would go on to store what the first loaded before its mark.
#elif SHAPE == marked_load
#define FIRST mark(X); store(Y, 1, A)
#define SECOND load(Y, B, a); b = has_seen(X, 1)
#define OUTCOME a && !b
#endif

#ifndef THIRD
#define THIRD skip
#endif
#ifndef FOURTH
#define FOURTH skip
#endif

proctype first() { THREAD; FIRST }
proctype second() { THREAD; SECOND }
proctype third() { THREAD; THIRD }
proctype fourth() { THREAD; FOURTH }

init
{
    atomic {
        location(X, 2);
        location(Y, 2);
        run first();
        run second();
        run third();
        run fourth()
    }
    _nr_pr == 1;
    forbid(weak_outcome, OUTCOME)
}
