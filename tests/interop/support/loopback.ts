// Preloaded into a server that would listen on every interface: it gets a free loopback port
// instead, and prints its URL, which ends with `URL_PATH`.

import { Server } from "node:http";
import { Server as NetServer } from "node:net";
import { z } from "zod";

Server.prototype.listen = function listen(this: Server): Server {
  NetServer.prototype.listen.call(this, { host: "127.0.0.1", port: 0 }, () => {
    const { port } = z.object({ port: z.number() }).parse(this.address());
    console.error(`http://127.0.0.1:${port}${process.env["URL_PATH"]}`);
  });
  return this;
};
