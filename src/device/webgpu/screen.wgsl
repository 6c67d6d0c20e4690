// lode's own shader, which checks one piece of a buffer. screen.c declares the same structure, and
// adds the constants THREADS, TURNS and one for each kind.
struct Task {
    kind: u32,
    start: u32, // these two count bytes of `actual`
    end: u32,
    place: u32, // of its first word, in the whole region
    absolute: f32,
    relative: f32,
    has_allowances: u32,
}
struct Slot { result: array<atomic<u32>, 2>, task: Task }
@group(0) @binding(0) var<storage, read_write> slot: Slot;
@group(0) @binding(1) var<storage> actual: array<u32>;
@group(0) @binding(2) var<storage> expected: array<u32>;
@group(0) @binding(3) var<storage> allowances: array<u32>;
var<workgroup> total: array<atomic<u32>, 2>;

// Two unrelated hashes. Any change to the word changes both.
fn hash(word: u32, place: u32) -> vec2u {
    var bits = vec2u(word) ^ (place * vec2u(0x9e3779b9, 0xb5297a4d));
    bits = (bits ^ (bits >> vec2u(16))) * vec2u(0x85ebca6b, 0x7feb352d);
    bits = (bits ^ (bits >> vec2u(13, 15))) * vec2u(0xc2b2ae35, 0x846ca68b);
    return bits ^ (bits >> vec2u(16));
}

// Gives the bits of the same number as an f32.
fn widen(kind: u32, bits: u32) -> u32 {
    if kind == BFLOAT16 { return bits << 16; }
    let size = bits & 0x7fff;
    var wide = (size << 13) + select(112u << 23, 224u << 23, size >= 0x7c00);
    if size < 0x400 { wide = bitcast<u32>(f32(size) * 0x1p-24f); }
    return wide | ((bits & 0x8000) << 16);
}

// An allowance is the top of a double. Beyond the range that is safe here, it counts for less.
fn allowance(task: Task, element: u32) -> f32 {
    if task.has_allowances == 0 { return 0; }
    let code = extractBits(allowances[element / 2], element % 2 * 16, 16);
    return bitcast<f32>((clamp(code, 896u << 4, 1148u << 4) - (896u << 4)) << 19);
}

// True of all that the host's rule would refuse, and perhaps more; the host has the last word. WGSL
// promises nothing of NaN, overflow or subnormals, so it is kept from the first two, and the bound
// leaves room for flushing and rounding.
fn is_suspect(task: Task, element: u32, got: u32, wanted: u32) -> bool {
    if got == wanted { return false; }
    if max(got & 0x7fffffff, wanted & 0x7fffffff) >= 252u << 23 { return true; }
    let number = bitcast<f32>(wanted);
    let allowed = task.absolute + task.relative * abs(number) + allowance(task, element);
    return abs(bitcast<f32>(got) - number) + 0x1p-123f >= allowed * (1 - 0x1p-20f);
}

fn differs(task: Task, i: u32, got: u32, wanted: u32) -> bool {
    if task.kind == EXACT { return got != wanted; }
    if task.kind == FLOAT32 { return is_suspect(task, i, got, wanted); }
    return is_suspect(task, 2 * i, widen(task.kind, got & 0xffff), widen(task.kind, wanted & 0xffff)) ||
           is_suspect(task, 2 * i + 1, widen(task.kind, got >> 16), widen(task.kind, wanted >> 16));
}

// Gives the bits of word `i` that lie in the piece.
fn mask_of(task: Task, i: u32) -> u32 {
    let before = max(task.start, 4 * i) - 4 * i;
    let after = max(task.end, 4 * i + 4) - task.end;
    return (0xffffffffu << (8 * before)) & (0xffffffffu >> (8 * after));
}

@compute @workgroup_size(THREADS)
fn screen(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    if thread < 2 { atomicStore(&total[thread], 0); } // wgpu-native does not zero it
    workgroupBarrier();
    let task = slot.task;
    let first = task.start / 4 + group.x * THREADS * TURNS;
    let end = min(first + THREADS * TURNS, (task.end + 3) / 4);
    var sum = vec2u();
    if task.kind == CHECKSUM {
        for (var i = first + thread; i < end; i += THREADS) {
            sum += hash(actual[i] & mask_of(task, i), task.place + i - task.start / 4);
        }
    } else {
        for (var i = first + thread; i < end; i += THREADS) {
            let mask = mask_of(task, i);
            sum.x += u32(differs(task, i, actual[i] & mask, expected[i] & mask));
        }
    }
    atomicAdd(&total[0], sum.x);
    atomicAdd(&total[1], sum.y);
    workgroupBarrier();
    if thread < 2 { atomicAdd(&slot.result[thread], atomicLoad(&total[thread])); }
}
