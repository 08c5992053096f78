// C11 atomics for Spin, which by itself is sequentially consistent. See docs/internals/memory-order.md.
//
// A location keeps every store made to it, and starts as 0. A view is a set of stores, one bit each, so that `|` joins
// two. A load may return any store that is no older than those in its thread's view. Each store carries the view that
// it released, for whoever acquires it.
//
// A seq_cst load, store or RMW is only acquire and release here. That allows more than C does, so a pass still holds.
// To order them as Spin runs them would forbid outcomes that arm64 shows.

#define relaxed 0
#define acquire 1
#define release 2
#define acq_rel 3
#define seq_cst 7

// A model names its mutations in an mtype, and -DMUTATION=name turns one on. As in C, a relaxed fence does nothing.
mtype = { unmutated };
#ifndef MUTATION
#define MUTATION unmutated
#endif
#define mutated(name) (MUTATION == name)
#define relaxed_by(name, order) (mutated(name) -> relaxed : order)

// A fault is a hidden byte, so that pan prints its name. -DONLY=fault looks for that one and passes over the others.
#ifdef ONLY
#define forbid(fault, condition) d_step { fault = (condition); assert(!ONLY); fault = false }
#else
#define forbid(fault, condition) d_step { fault = (condition); assert(!fault) }
#endif

// Faults of a model, and not of the C.
hidden byte history_is_full, stores_are_unordered;

#define MAX_LOCATIONS 10
#define MAX_STORES 31

// Fixed before any thread runs, so they need not be part of the state.
hidden byte first_store[MAX_LOCATIONS], room[MAX_LOCATIONS], room_taken;

byte stores[MAX_LOCATIONS];
byte store_value[MAX_STORES];
int store_view[MAX_STORES];
int fenced; // what all seq_cst fences so far have seen

// Begins each proctype. `seen` is the thread's view, `acquirable` is what an acquire fence would add to it, and
// `released` is the view at its last release fence. `nth` is the store being read, where 0 is the initial value.
#define THREAD int seen, acquirable, released; byte nth

#define INDEX(place, n) (first_store[place] + (n) - 1)
#define UP_TO(place, n) (((1 << (n)) - 1) << first_store[place])
#define VALUE(place, n) ((n) == 0 -> 0 : store_value[INDEX(place, n)])
#define VIEW(place, n) ((n) == 0 -> 0 : store_view[INDEX(place, n)])

// For checks and for the kernel: no thread of the C can ask these.
#define latest(place) VALUE(place, stores[place])
#define has_seen(place, n) ((seen & UP_TO(place, n)) == UP_TO(place, n))

inline location(place, most_stores)
{
    first_store[place] = room_taken;
    room[place] = most_stores;
    room_taken = room_taken + most_stores;
    history_is_full = room_taken > MAX_STORES;
    assert(!history_is_full)
}

inline choose_store(place)
{
    nth = stores[place];
    do
    :: !has_seen(place, nth) -> nth--
    :: break
    od;
    skip // Spin lets no `break` land on a d_step
}

inline read_store(place, order, into)
{
    seen = seen | UP_TO(place, nth) | ((order) & acquire -> VIEW(place, nth) : 0);
    acquirable = (acquirable | VIEW(place, nth)) & ~seen;
    into = VALUE(place, nth);
    nth = 0
}

inline append_store(place, value, order, inherited)
{
    // C may put a store before one that its thread has not seen. No model has such a pair, so appending loses nothing.
    stores_are_unordered = !has_seen(place, stores[place]);
    history_is_full = stores[place] == room[place];
    assert(!stores_are_unordered);
    assert(!history_is_full);
    seen = seen | UP_TO(place, stores[place] + 1);
    store_value[INDEX(place, stores[place] + 1)] = value;
    store_view[INDEX(place, stores[place] + 1)] = inherited | ((order) & release -> seen : released);
    stores[place]++
}

inline load(place, order, into)
{
    atomic { choose_store(place); d_step { read_store(place, order, into) } }
}

inline store(place, value, order)
{
    d_step { append_store(place, value, order, 0) }
}

// An RMW reads the latest store, and passes on what that released. `value` may use `old`.
inline rmw(place, old, value, order)
{
    d_step {
        nth = stores[place];
        read_store(place, order, old);
        append_store(place, value, order, VIEW(place, stores[place]))
    }
}

// It succeeded if `found` is `expected`. One that fails is only a load, and so may find an old store.
inline compare_exchange(place, expected, value, order, found)
{
    atomic {
        choose_store(place);
        d_step {
            nth = (VALUE(place, nth) == expected -> stores[place] : nth);
            read_store(place, order, found);
            if
            :: found == expected -> append_store(place, value, order, VIEW(place, stores[place]))
            :: else
            fi;
            skip
        }
    }
}

inline fence(order)
{
    d_step {
        seen = seen | ((order) & acquire -> acquirable : 0) | ((order) == seq_cst -> fenced : 0);
        acquirable = acquirable & ~seen;
        fenced = ((order) == seq_cst -> seen : fenced);
        released = ((order) & release -> seen : released)
    }
}

// No load here returns a store that has yet to run, though on arm64 one can. So a thread leaves a mark after loads that
// a later store must not reach, and the storing thread checks with `has_seen` that the mark is ordered before it.
inline mark(place)
{
    store(place, 0, relaxed)
}
