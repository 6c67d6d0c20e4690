// Gives those of the places whose sizes are nearest, by their ratios.
function nearest(places, sizes) {
  const distances = places.map((place) => place.sizes.reduce(
    (sum, size, i) => sum + Math.abs(Math.log(Math.max(size, 1) / Math.max(sizes[i], 1))), 0));
  return places.filter((_, i) => distances[i] === Math.min(...distances));
}

// Ranks what ran at these places: by how many it ran at, then by its geometric mean.
function rank(places, count) {
  return Array.from({ length: count }, (_, index) => {
    const shares = places.map((place) => place.shares[index]).filter(Boolean);
    return { index, runs: shares.length, product: shares.reduce((a, b) => a * b, 1) };
  }).filter(({ runs }) => runs).sort((a, b) => b.runs - a.runs || b.product - a.product)
    .map(({ index }) => index);
}

function hasFeatures(device, code) {
  const directives = code.replace(/\/\/.*|\/\*[^]*?\*\//g, ' ').match(/\benable\s[^;]*/g) ?? [];
  return directives.flatMap((directive) => directive.match(/\w+/g).slice(1)).every((name) =>
    device.features.has(name === 'f16' ? 'shader-f16' : name.replaceAll('_', '-')));
}

const fits = (limits) => ({ block, grid }) =>
  block[0] * block[1] * block[2] <= limits.maxComputeInvocationsPerWorkgroup &&
  block.every((extent, axis) => extent <= limits[`maxComputeWorkgroupSize${'XYZ'[axis]}`]) &&
  grid.every((extent) => extent <= limits.maxComputeWorkgroupsPerDimension);

/**
 * Chooses a configuration for a GPUDevice, at a size such as {n: 4096}. Gives null if none is valid
 * there, so keep a default of your own. Otherwise gives:
 *   code      The WGSL source, with its parameters.
 *   launches  For each dispatch, its `entry`, its `block`, and its `grid` of workgroups.
 *   variant, config
 *   match     "exact" if it passed a page's quick check on an adapter of this vendor and architecture
 *             at this size; "nearest" if at another size; "fallback" if it is the portable choice.
 *   battery   The devices on which it passed lode's battery.
 */
export function choose(name, device, size = {}) {
  const problem = problems.find((other) => other.name === name);
  if (!problem) throw new RangeError(`lode exported no problem called ${name}`);
  const sizes = problem.sizeNames.map((key) => {
    if (!Number.isSafeInteger(size[key])) throw new TypeError(`the size needs a whole number ${key}`);
    return size[key];
  });
  const { vendor, architecture, subgroupMinSize } = device.adapterInfo ?? {};
  const limits = [device.limits.maxComputeInvocationsPerWorkgroup,
    device.limits.maxComputeWorkgroupStorageSize, subgroupMinSize ?? 1, 1];
  const known = problem.places.filter(({ adapter }) => vendor && adapter === `${vendor}/${architecture}`);
  const near = nearest(known, sizes), timed = rank(near, problem.candidates.length);
  const here = near.filter((place) => place.sizes.every((value, i) => value === sizes[i]));
  const portable = nearest(problem.places.filter(({ order }) => order), sizes);
  for (const index of [...timed, ...portable.flatMap(({ order }) => order)]) {
    if (!problem.candidates[index] || known.some(({ shares }) => shares[index] === 0)) continue;
    const { variant, config, battery, suspect, sharedBytes, entries, rule, code } = problem.candidates[index];
    const isExact = here.some(({ shares }) => shares[index]);
    const shapes = shapesOf(rule, sizes, limits);
    if ((suspect && !isExact) || !shapes?.every(fits(device.limits)) || !hasFeatures(device, code)) continue;
    if (sharedBytes > device.limits.maxComputeWorkgroupStorageSize) continue;
    return {
      code,
      launches: shapes.map((shape, i) => ({ entry: entries[i], ...shape })),
      variant,
      config: { ...config },
      match: isExact ? 'exact' : timed.includes(index) ? 'nearest' : 'fallback',
      battery: [...new Set(battery)],
    };
  }
  return null;
}
