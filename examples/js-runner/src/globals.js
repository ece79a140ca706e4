// Node's names and argument rules, over the functions of host.rs.
(host) => {
  const checked = (callback) => {
    if (typeof callback !== 'function') throw new TypeError('The callback must be a function');
    return callback;
  };

  class Timeout {
    #start;
    #timer;
    #holds = true;
    #isCleared = false;

    constructor(repeats, callback, delay, args) {
      checked(callback);
      const millis = delay >= 1 && delay < 2 ** 31 ? Math.trunc(delay) : 1;
      const fire = () => {
        if (!repeats) this.#timer = undefined;
        callback.apply(this, args);
      };
      this.#start = () => {
        this.#timer = host.timer(fire, millis, repeats);
        this.#timer.setRef(this.#holds);
      };
      this.#start();
    }

    #setRef(holds) {
      this.#holds = holds;
      this.#timer?.setRef(holds);
      return this;
    }

    ref() { return this.#setRef(true); }
    unref() { return this.#setRef(false); }
    hasRef() { return this.#holds; }

    // Node also restarts a timeout that has fired.
    refresh() {
      if (this.#timer) this.#timer.refresh();
      else if (!this.#isCleared) this.#start();
      return this;
    }

    close() {
      this.#isCleared = true;
      this.#timer?.cancel();
      return this;
    }
  }

  const clear = (timeout) => void (timeout instanceof Timeout && timeout.close());
  const bound = (callback, args) => checked(callback).bind(undefined, ...args);

  const readFile = (path, ...rest) => {
    const callback = checked(rest.at(-1));
    host.readFile(String(path), (code, text) =>
      code ? callback(Object.assign(new Error(text), { code })) : callback(null, text));
  };
  const promises = {
    readFile: (path) => new Promise((resolve, reject) =>
      readFile(path, (error, text) => (error ? reject(error) : resolve(text)))),
  };
  const modules = new Map([['fs', { readFile, promises }], ['fs/promises', promises]]);

  Object.assign(globalThis, {
    setTimeout: (callback, delay, ...args) => new Timeout(false, callback, delay, args),
    setInterval: (callback, delay, ...args) => new Timeout(true, callback, delay, args),
    clearTimeout: clear,
    clearInterval: clear,
    setImmediate: (callback, ...args) => ({ cancel: host.immediate(bound(callback, args)) }),
    clearImmediate: (immediate) => void immediate?.cancel?.(),
    process: { nextTick: (callback, ...args) => host.tick(bound(callback, args)) },
    console: { log: (...values) => host.print(values.map(String).join(' ').toWellFormed()) },
    require: (name) => {
      const module = modules.get(name.replace(/^node:/, ''));
      if (!module) throw new Error(`Cannot find module '${name}'`);
      return module;
    },
    __filename: host.script,
  });
};
