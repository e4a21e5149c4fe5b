// SPDX-License-Identifier: MIT
// As hot.c, below Array.prototype.sort.
const quarterUs = Number(process.argv[2]) * 250;

function cpuUs() {
  const { user, system } = process.cpuUsage();
  return user + system;
}

function compare() {
  let sum = 0;
  for (const end = cpuUs() + 3 * quarterUs; cpuUs() < end; )
    for (let i = 0; i < 200000; i++) sum ^= i;
  return sum;
}

function beside() {
  let sum = 0;
  for (const end = cpuUs() + quarterUs; cpuUs() < end; )
    for (let i = 0; i < 200000; i++) sum ^= i;
  return sum;
}

function main() {
  beside();
  [2, 1].sort(compare);
}

main();
