// C = alpha A B + beta C, all row-major, with n and k multiples of 4.
//
// A workgroup computes a tile of C from slices of A and B in workgroup memory, and fetches the next
// slices while it multiplies. A's slice is transposed, so that a thread reads four of its rows at
// once. A thread holds up to eight patches of 4 x 4 sums. With two BUFFERS of slices, a step needs
// one barrier and not two.
//
// WebGPU guards every loop against running for ever, which keeps a driver from unrolling it. So
// short loops are written out as calls, whose indices become constants once they are inlined.
// WebGPU also clamps every index that it cannot prove safe. The slices therefore have a dimension
// for each term of an address, and the terms that are not constants are clamped just once.
struct Scalars { m: u32, n: u32, k: u32, alpha: f32, beta: f32 }
@group(0) @binding(0) var<storage> a: array<f32>;
@group(0) @binding(1) var<storage> b: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> c: array<vec4f>;
@group(0) @binding(3) var<uniform> s: Scalars;

const ACROSS = u32(TILE_N / THREAD_N);
const DOWN = u32(TILE_M / THREAD_M);
const THREADS = ACROSS * DOWN;
// These count vectors: in a row of B's slice, and in a thread's share of each slice.
const B_WIDTH = u32(TILE_N / 4);
const A_LOADS = TILE_M * TILE_K / (4 * THREADS);
const B_LOADS = TILE_K * B_WIDTH / THREADS;

// A thread's patches lie DOWN and ACROSS vectors apart, so that neighbours read neighbours. The
// padding spreads the transposing writes over the banks.
struct ARow { vectors: array<array<vec4f, DOWN>, THREAD_M / 4>, padding: vec4f }
var<workgroup> a_slices: array<array<ARow, TILE_K>, BUFFERS>;
var<workgroup> b_slices: array<array<array<array<vec4f, ACROSS>, THREAD_N / 4>, TILE_K>, BUFFERS>;

var<private> thread: u32;
var<private> own: vec2u;    // the thread's place in the tile, in vectors
var<private> corner: vec2u; // the tile's first column, in vectors, and its first row
var<private> next_a: array<vec4f, A_LOADS>;
var<private> next_b: array<vec4f, B_LOADS>;
var<private> own_a: array<vec4f, THREAD_M / 4>;
var<private> own_b: array<vec4f, THREAD_N / 4>;
var<private> sums: array<array<array<vec4f, 4>, THREAD_N / 4>, THREAD_M / 4>;

// Rows and columns past the end repeat the last one, and are not stored. Only the first slice may
// be short. It then starts before the matrix, where the share stays zero.
fn fetch_part(depth: u32, is_first: bool, i: u32) {
    let a_row = corner.y + 4 * (thread / TILE_K + i * (THREADS / TILE_K));
    let a_column = depth + thread % TILE_K;
    if i < A_LOADS && !(is_first && a_column >= s.k) {
        let at = min(a_row + vec4u(0, 1, 2, 3), vec4u(s.m - 1)) * s.k + a_column;
        next_a[i] = vec4f(a[at.x], a[at.y], a[at.z], a[at.w]);
    }
    let b_row = depth + thread / B_WIDTH + i * (THREADS / B_WIDTH);
    if i < B_LOADS && !(is_first && b_row >= s.k) {
        next_b[i] = b[b_row * (s.n / 4) + min(corner.x + thread % B_WIDTH, s.n / 4 - 1)];
    }
}

fn fetch(depth: u32, is_first: bool) {
    fetch_part(depth, is_first, 0);
    fetch_part(depth, is_first, 1);
    fetch_part(depth, is_first, 2);
    fetch_part(depth, is_first, 3);
}

fn stage_part(side: u32, i: u32) {
    if i < A_LOADS {
        let y = thread / TILE_K + i * (THREADS / TILE_K);
        a_slices[side][thread % TILE_K].vectors[y / DOWN][y % DOWN] = next_a[i];
    }
    if i < B_LOADS {
        let z = thread / B_WIDTH + i * (THREADS / B_WIDTH);
        b_slices[side][z][thread % B_WIDTH / ACROSS][thread % ACROSS] = next_b[i];
    }
}

fn stage(side: u32) {
    stage_part(side, 0);
    stage_part(side, 1);
    stage_part(side, 2);
    stage_part(side, 3);
    workgroupBarrier();
}

fn read_part(side: u32, z: u32, i: u32) {
    if i < THREAD_M / 4 { own_a[i] = a_slices[side][z].vectors[i][own.y]; }
    if i < THREAD_N / 4 { own_b[i] = b_slices[side][z][i][own.x]; }
}

fn add_patch(i: u32, j: u32) {
    if i < THREAD_M / 4 && j < THREAD_N / 4 {
        sums[i][j][0] = fma(own_a[i].xxxx, own_b[j], sums[i][j][0]);
        sums[i][j][1] = fma(own_a[i].yyyy, own_b[j], sums[i][j][1]);
        sums[i][j][2] = fma(own_a[i].zzzz, own_b[j], sums[i][j][2]);
        sums[i][j][3] = fma(own_a[i].wwww, own_b[j], sums[i][j][3]);
    }
}

fn add_step(side: u32, z: u32) {
    read_part(side, z, 0); read_part(side, z, 1); read_part(side, z, 2); read_part(side, z, 3);
    add_patch(0, 0); add_patch(0, 1); add_patch(0, 2); add_patch(0, 3);
    add_patch(1, 0); add_patch(1, 1); add_patch(1, 2); add_patch(1, 3);
}

fn add_eight_steps(side: u32, z: u32) {
    add_step(side, z); add_step(side, z + 1); add_step(side, z + 2); add_step(side, z + 3);
    add_step(side, z + 4); add_step(side, z + 5); add_step(side, z + 6); add_step(side, z + 7);
}

fn add_slice(side: u32) {
    add_eight_steps(side, 0);
    if TILE_K > 8 { add_eight_steps(side, 8); }
}

fn store_row(at: vec2u, sum: vec4f) {
    if at.y < s.m && at.x < s.n / 4 {
        let place = at.y * (s.n / 4) + at.x;
        c[place] = s.alpha * sum + s.beta * c[place];
    }
}

fn store_patch(i: u32, j: u32) {
    if i < THREAD_M / 4 && j < THREAD_N / 4 {
        let at = corner + vec2u(own.x + j * ACROSS, 4 * (own.y + i * DOWN));
        store_row(at, sums[i][j][0]);
        store_row(at + vec2u(0, 1), sums[i][j][1]);
        store_row(at + vec2u(0, 2), sums[i][j][2]);
        store_row(at + vec2u(0, 3), sums[i][j][3]);
    }
}

@compute @workgroup_size(THREADS)
fn sgemm(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) index: u32) {
    thread = index % THREADS; // which tells the compiler its range
    own = vec2u(thread % ACROSS, thread / ACROSS);
    corner = group.xy * vec2u(B_WIDTH, TILE_M);
    var depth = (s.k - 1) % TILE_K + 1;
    var side = 0u;
    fetch(depth - TILE_K, true);
    stage(0);
    for (; depth < s.k; depth += TILE_K) {
        fetch(depth, false);
        add_slice(side % BUFFERS);
        if BUFFERS == 1 { workgroupBarrier(); }
        side++;
        stage(side % BUFFERS);
    }
    add_slice(side % BUFFERS);
    store_patch(0, 0); store_patch(0, 1); store_patch(0, 2); store_patch(0, 3);
    store_patch(1, 0); store_patch(1, 1); store_patch(1, 2); store_patch(1, 3);
}
