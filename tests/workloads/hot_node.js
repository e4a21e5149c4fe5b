// SPDX-License-Identifier: MIT
// As hot.c, below Array.prototype.sort.
const quarterUs = Number(process.argv[2]) * 250;

function cpuUs() {
  const { user, system } = process.cpuUsage();
  return user + system;
}

function spin(us) {
  let sum = 0;
  for (const end = cpuUs() + us; cpuUs() < end; )
    for (let i = 0; i < 200000; i++) sum ^= i;
  return sum;
}

function compare() {
  return spin(3 * quarterUs);
}

function beside() {
  return spin(quarterUs);
}

function main() {
  spin(2 * quarterUs); // the compiler's threads use the same clock, so let them finish
  beside();
  [2, 1].sort(compare);
}

main();
