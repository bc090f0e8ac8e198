/* SPDX-License-Identifier: MIT */
/*
 * Weak memory, after the rules of C11; litmus.pml shows what it allows.
 *
 * A word keeps all its stores, and a thread has a view: the oldest store of each word that it may
 * still read. Only barriers pass a view on, so loads and stores seem to happen in any order.
 *
 * A load that a thread branches on comes before its later stores, as on arm64. Any other may be
 * late: use load_late(), or plain data. The search fails as soon as such an access could swap
 * places with another thread's.
 *
 * A model defines THREADS, WORDS, DEPTH (how many stores of a word may be in view) and, if it has
 * locks or bells, GATES. It numbers words and gates from 0, and plain data with PLAIN(). All start
 * at 0. The barrier that $WITHOUT names does nothing.
 */
#ifndef GATES
#define GATES 1
#endif
#define PLAINS 4
#define PLAIN(n) (WORDS + (n))

c_decl {
    enum { RELAXED, ACQUIRES, RELEASES, BOTH, TOTAL = 7 };

    typedef struct {
        unsigned char oldest[WORDS];
        unsigned short follows; /* a bit for each place whose last late access came before */
    } View;

    typedef struct {
        unsigned char value, is_exchange;
        View view;
    } Store;

    typedef struct {
        struct {
            View current, to_acquire, to_release;
            unsigned short has_ended;
        } threads[THREADS];
        View fenced, gates[GATES];
        Store stores[WORDS][DEPTH];
        unsigned char newest[WORDS], plain[PLAINS];
        unsigned short accessed_late;
    } Memory;
}

/* Arguments and results of the C below, set within the step that uses them. */
hidden byte me, place, operand, has_raced;

/* How many of the stores in view an access passes over. */
byte choice;

c_code {
    _Static_assert(WORDS + PLAINS <= 16, "a view has a bit for each place");

    Memory memory;

    static int is_kept(const char *barrier) {
        static const char *without;
        if (!without)
            without = getenv("WITHOUT") ? getenv("WITHOUT") : "";
        return strcmp(barrier, without) != 0;
    }

    static void join(View *view, const View *other) {
        for (int word = 0; word < WORDS; word++)
            if (view->oldest[word] < other->oldest[word])
                view->oldest[word] = other->oldest[word];
        view->follows |= other->follows;
    }

    static void change_all_views(void (*change)(View *, int), int argument) {
        for (int thread = 0; thread < THREADS; thread++) {
            change(&memory.threads[thread].current, argument);
            change(&memory.threads[thread].to_acquire, argument);
            change(&memory.threads[thread].to_release, argument);
        }
        change(&memory.fenced, argument);
        for (int gate = 0; gate < GATES; gate++)
            change(&memory.gates[gate], argument);
        for (int word = 0; word < WORDS; word++)
            for (int age = 0; age <= memory.newest[word]; age++)
                change(&memory.stores[word][age].view, argument);
    }

    static void miss_access(View *view, int bit) { view->follows &= ~bit; }
    static void make_room(View *view, int at) { view->oldest[place] += view->oldest[place] >= at; }
    static View *my_view(void) { return &memory.threads[me].current; }
    static int count_choices(void) { return memory.newest[place] - my_view()->oldest[place]; }
    static int is_racing(void) { return (memory.accessed_late & ~my_view()->follows) >> place & 1; }

    static void drop_first(View *view, int word) { view->oldest[word] -= view->oldest[word] > 0; }

    static int is_first_in_view(int word) {
        for (int thread = 0; thread < THREADS; thread++)
            if (!memory.threads[thread].has_ended && !memory.threads[thread].current.oldest[word])
                return 1;
        return !memory.newest[word];
    }

    /* Without this, states that behave alike would differ by their past. */
    static void forget_stores_out_of_view(void) {
        for (int word = 0; word < WORDS; word++)
            while (!is_first_in_view(word)) {
                Store *stores = memory.stores[word];
                change_all_views(drop_first, word);
                memmove(stores, stores + 1, memory.newest[word] * sizeof(Store));
                memset(&stores[memory.newest[word]--], 0, sizeof(Store));
            }
    }

    static void do_end(void) {
        memset(&memory.threads[me], 0, sizeof(memory.threads[me]));
        memory.threads[me].has_ended = 1;
    }

    static void access_late(void) {
        change_all_views(miss_access, 1 << place);
        memory.accessed_late |= 1 << place;
        my_view()->follows |= 1 << place;
    }

    static int read_store(int at, int order) {
        const Store *read = &memory.stores[place][at];
        my_view()->oldest[place] = at;
        join(order & ACQUIRES ? my_view() : &memory.threads[me].to_acquire, &read->view);
        return read->value;
    }

    static void do_load(int order) {
        operand = read_store(my_view()->oldest[place] + now.choice, order);
    }

    /* A store may land before others that its thread has not seen, but not inside an exchange. */
    static int choose_predecessor(void) {
        int at = my_view()->oldest[place] + now.choice;
        while (at < memory.newest[place] && memory.stores[place][at + 1].is_exchange)
            at++;
        return at;
    }

    static Store *insert_store(int at, int order) {
        Store *added = &memory.stores[place][at];
        if (memory.newest[place] + 1 == DEPTH) {
            puts("DEPTH is too small");
            exit(1);
        }
        change_all_views(make_room, at);
        memmove(added + 1, added, (++memory.newest[place] - at) * sizeof(Store));
        my_view()->oldest[place] = at;
        added->value = operand;
        added->is_exchange = 0;
        added->view = order & RELEASES ? *my_view() : memory.threads[me].to_release;
        return added;
    }

    static void do_store(int order) { insert_store(choose_predecessor() + 1, order); }

    static void do_update(int order, int kept_bits) {
        int at = choose_predecessor(), old = read_store(at, order);
        Store *added = insert_store(at + 1, order);
        added->value |= old & kept_bits;
        added->is_exchange = 1;
        join(&added->view, &added[-1].view);
        operand = old;
    }

    static void do_exchange(int order) { do_update(order, 0); }
    static void do_fetch_or(int order) { do_update(order, ~0); }

    static void do_fence(int order) {
        if (order & ACQUIRES) {
            join(my_view(), &memory.threads[me].to_acquire);
            memset(&memory.threads[me].to_acquire, 0, sizeof(View));
        }
        if (order == TOTAL) {
            join(my_view(), &memory.fenced);
            memory.fenced = *my_view();
        }
        if (order & RELEASES)
            memory.threads[me].to_release = *my_view();
    }
}

c_track "&memory" "sizeof(Memory)"

#define AT(x) me = _pid % THREADS; place = x
#define ORDER(barrier, order) is_kept(#barrier) ? order : RELAXED
#define REQUIRE_NO_RACE c_code { has_raced = is_racing(); }; assert(!has_raced)

#define ACCESS(x, value, action) \
    AT(x); c_code { now.choice = count_choices(); }; \
    do :: choice > 0 -> choice-- :: break od; \
    AT(x); operand = value; c_code { action; forget_stores_out_of_view(); now.choice = 0; }
#define LOAD(x, result, order) atomic { ACCESS(x, 0, do_load(order)); result = operand }
#define STORE(x, value, order) atomic { ACCESS(x, value, do_store(order)); REQUIRE_NO_RACE }
#define UPDATE(x, value, result, action) atomic { ACCESS(x, value, action); result = operand }
#define FENCE(order) atomic { AT(0); c_code { do_fence(order); forget_stores_out_of_view(); } }

/* It only saves states. */
#define NO_MORE_ACCESSES atomic { AT(0); c_code { do_end(); forget_stores_out_of_view(); } }

#define load(x, result) LOAD(x, result, RELAXED)
#define store(x, value) STORE(x, value, RELAXED)
#define exchange(x, value, result) UPDATE(x, value, result, do_exchange(RELAXED))
#define load_late(x, result) \
    atomic { ACCESS(x, 0, do_load(RELAXED); access_late()); result = operand }

#define PLAIN_VALUE memory.plain[place - WORDS]
#define use_plain(x) atomic { AT(x); REQUIRE_NO_RACE; c_code { access_late(); } }
#define write_plain(x, value) \
    atomic { use_plain(x); operand = value; c_code { PLAIN_VALUE = operand; } }
#define expect_plain(x, value) \
    atomic { use_plain(x); c_code { operand = PLAIN_VALUE; }; assert(operand == value) }

/* Barriers. The first argument is the name. */
#define load_acquire(barrier, x, result) LOAD(x, result, ORDER(barrier, ACQUIRES))
#define store_release(barrier, x, value) STORE(x, value, ORDER(barrier, RELEASES))
#define acquire_fence(barrier) FENCE(ORDER(barrier, ACQUIRES))
#define release_fence(barrier) FENCE(ORDER(barrier, RELEASES))
#define full_fence(barrier) FENCE(ORDER(barrier, TOTAL))
#define ordered_exchange(barrier, x, value, result) \
    UPDATE(x, value, result, do_exchange(ORDER(barrier, BOTH)))
#define ordered_fetch_or(barrier, x, value, result) \
    UPDATE(x, value, result, do_fetch_or(ORDER(barrier, BOTH)))

/* A gate is one of the system's locks, or a bell: an eventfd, a pipe or a completion. */
bool is_set[GATES];

#define GIVE_VIEW join(&memory.gates[place], my_view())
#define TAKE_VIEW join(my_view(), &memory.gates[place])
#define PASS(barrier, gate, sets, action) \
    AT(gate); c_code { operand = is_kept(#barrier); if (operand) action; }; \
    is_set[gate] = (operand -> sets : is_set[gate])

#define lock(barrier, gate) atomic { !is_set[gate] -> PASS(barrier, gate, true, TAKE_VIEW) }
#define unlock(barrier, gate) atomic { PASS(barrier, gate, false, GIVE_VIEW) }
#define signal(barrier, gate) atomic { PASS(barrier, gate, true, GIVE_VIEW) }
#define poll_for(gate) atomic { is_set[gate] -> AT(gate); c_code { TAKE_VIEW; } }
#define wait_for(gate) atomic { poll_for(gate); is_set[gate] = false }
