// Integers of one WIDTH, SINT and UINT, where WGSL's result is not XLA's.

fn divide_SINT(a: SINT, b: SINT) -> SINT {
    return select(a / b, SINT(-1), b == SINT(0));
}

fn divide_UINT(a: UINT, b: UINT) -> UINT {
    return select(a / b, ~UINT(0), b == UINT(0));
}

// Vulkan leaves a signed remainder undefined for negative operands.
fn remainder_SINT(a: SINT, b: SINT) -> SINT {
    return a - a / b * b;
}

fn remainder_UINT(a: UINT, b: UINT) -> UINT {
    return select(a % b, a, b == UINT(0));
}

fn shift_left_UINT(a: UINT, count: UINT) -> UINT {
    return select(UINT(0), a << (u32(count) % WIDTH), count < UINT(WIDTH));
}

fn shift_right_logical_UINT(a: UINT, count: UINT) -> UINT {
    return select(UINT(0), a >> (u32(count) % WIDTH), count < UINT(WIDTH));
}

fn shift_right_arithmetic_UINT(a: UINT, count: UINT) -> UINT {
    return bitcast<UINT>(bitcast<SINT>(a) >> u32(min(count, UINT(WIDTH - 1u))));
}

fn shift_left_SINT(a: SINT, count: SINT) -> SINT {
    return bitcast<SINT>(shift_left_UINT(bitcast<UINT>(a), bitcast<UINT>(count)));
}

fn shift_right_logical_SINT(a: SINT, count: SINT) -> SINT {
    return bitcast<SINT>(shift_right_logical_UINT(bitcast<UINT>(a), bitcast<UINT>(count)));
}

fn shift_right_arithmetic_SINT(a: SINT, count: SINT) -> SINT {
    return bitcast<SINT>(shift_right_arithmetic_UINT(bitcast<UINT>(a), bitcast<UINT>(count)));
}

// These keep an operation on constants from being evaluated by the compiler, where overflow may be an error.
fn at_run_time_SINT(x: SINT) -> SINT {
    return x;
}

fn at_run_time_UINT(x: UINT) -> UINT {
    return x;
}
