// The socket to the dashboard's server. It reconnects, and keeps `rigs` as the server has them.

const SILENCE_MS = 8000; // the server speaks every 2 s
const RETRY_MS = 1000;
const ANSWER_MS = 20000;

export class Connection {
  rigs = new Map();
  /** The server's word on the broker; null until the first update. */
  head = null;
  lost = false;
  #socket;
  #watched = null;
  #fresh;
  #silence;
  #waiting = new Map();
  #onChange;

  constructor(onChange) {
    this.#onChange = onChange;
    this.#open();
  }

  watch(rig) {
    if (rig === this.#watched) return;
    this.#watched = rig;
    this.#send({ rig });
  }

  /** Resolves to the rig's response, or to an error of our own. Nothing is kept to be sent later. */
  request(rig, verb, terms = {}) {
    const id = `web-${crypto.getRandomValues(new Uint32Array(2)).join("-")}`;
    return new Promise((resolve) => {
      if (!this.#send({ rig, verb, terms: { ...terms, id }, seen: this.head.clock })) {
        return resolve({ error: "there is no connection, so nothing was sent" });
      }
      this.#waiting.set(id, resolve);
      setTimeout(() => this.#answer({ id, error: "the rig did not answer" }), ANSWER_MS);
    });
  }

  #answer(response) {
    this.#waiting.get(response.id)?.(response);
    this.#waiting.delete(response.id);
  }

  #send(message) {
    const open = this.#socket.readyState === WebSocket.OPEN;
    if (open) this.#socket.send(JSON.stringify(message));
    return open;
  }

  #open() {
    this.#socket = new WebSocket(new URL("socket", location).href.replace("http", "ws"));
    this.#fresh = true;
    this.#socket.onopen = () => this.#askForMore();
    this.#socket.onmessage = (event) => this.#take(JSON.parse(event.data));
    this.#socket.onclose = () => this.#drop();
  }

  #askForMore() {
    this.#send({ rig: this.#watched });
    clearTimeout(this.#silence);
    this.#silence = setTimeout(() => this.#drop(), SILENCE_MS);
  }

  #take({ head, parts }) {
    if (this.#fresh) this.rigs.clear();
    this.#fresh = this.lost = false;
    this.head = head;
    for (const [[name, part], value] of parts) this.rigs.set(name, { ...this.rigs.get(name), name, [part]: value });
    for (const [name, rig] of this.rigs) if (!rig.summary) this.rigs.delete(name);
    head.responses.forEach((response) => this.#answer(response));
    this.#askForMore();
    this.#onChange();
  }

  #drop() {
    clearTimeout(this.#silence);
    this.#socket.onclose = this.#socket.onmessage = null;
    this.#socket.close();
    this.lost = true;
    for (const id of this.#waiting.keys())
      this.#answer({ id, error: "the connection was lost before the rig answered" });
    this.#onChange();
    setTimeout(() => this.#reopen(), RETRY_MS);
  }

  /** A socket is not told why it was refused. If the server now wants another token, its page will ask for it. */
  async #reopen() {
    const probe = await fetch("./", { method: "HEAD", signal: AbortSignal.timeout(SILENCE_MS) }).catch(() => null);
    if (probe?.status === 401) location.reload();
    else this.#open();
  }
}
