// Records whether each kind of handle holds Node's loop:
//
//   node holds.cjs > ../holds.json
//
// Each kind is made in a process of its own, beside an unref'd timer that can fire only if the
// handle holds the loop.
const { execFileSync, spawn, spawnSync } = require('child_process');
const dgram = require('dgram');
const fs = require('fs');
const net = require('net');
const os = require('os');
const path = require('path');
const { MessageChannel } = require('worker_threads');

const HOUR = 3_600_000;
const nothing = () => {};
// It ends when its parent does, which closes the pipe. The pipe itself must not count.
function child() {
  const cat = spawn('cat', { stdio: ['pipe', 'ignore', 'ignore'] });
  cat.stdin.unref();
  return cat;
}
const listener = () => net.createServer(nothing).listen(0, '127.0.0.1');

const kinds = {
  nothing,
  'pending promise': () => new Promise(nothing).then(nothing),
  timeout: () => setTimeout(nothing, HOUR),
  'unref timeout': () => setTimeout(nothing, HOUR).unref(),
  'cancelled timeout': () => clearTimeout(setTimeout(nothing, HOUR)),
  interval: () => setInterval(nothing, HOUR),
  'chain of immediates': function again() { setImmediate(again); },
  'tcp listener': listener,
  'unref tcp listener': () => listener().unref(),
  'tcp read': () => {
    const server = listener().on('connection', (peer) => (peer.unref(), server.close()));
    server.on('listening', () => net.connect(server.address().port, '127.0.0.1').resume());
  },
  'udp receive': () => dgram.createSocket('udp4', nothing).bind(0, '127.0.0.1'),
  'message port': () => new MessageChannel().port1.on('message', nothing),
  'signal listener': () => process.on('SIGWINCH', nothing),
  child,
  'awaited child': () => child().on('exit', nothing),
  'unref child': () => child().unref(),
  'awaited unref child': () => child().on('exit', nothing).unref(),
  'file watch': (folder) => fs.watch(folder, nothing),
  'polling file watch': (folder) => fs.watchFile(folder, nothing),
  'pool job': (folder) => {
    execFileSync('mkfifo', [path.join(folder, 'fifo')]);
    fs.open(path.join(folder, 'fifo'), nothing);
  },
};

const [kind, folder] = process.argv.slice(2);
if (kind) {
  kinds[kind](folder);
  // A kill, since an exit would wait for the pool.
  setTimeout(() => process.kill(process.pid, 'SIGKILL'), 500).unref();
} else {
  const holds = {};
  for (const kind of Object.keys(kinds)) {
    const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'holds-'));
    const { status, signal } = spawnSync(process.execPath, [__filename, kind, folder], { stdio: 'inherit' });
    fs.rmSync(folder, { recursive: true });
    if (status) throw new Error(`${kind} failed`);
    holds[kind] = signal === 'SIGKILL';
  }
  console.log(JSON.stringify({ node: process.version, holds }, null, 2));
}
