// The application's preprocessor would give WG_SIZE its value.
@group(0) @binding(0) var<storage, read_write> y: array<f32>;
@group(0) @binding(1) var<uniform> n: u32;

@compute @workgroup_size(WG_SIZE)
fn twice(@builtin(global_invocation_id) id: vec3u) {
    if id.x < n {
        y[id.x] *= 2;
    }
}
