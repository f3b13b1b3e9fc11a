// Sends a file straight to the HTTP API or saves one from it. Unlike a link, it tells why that failed.
export default {
  template: `
    <div v-if="busy" class="progress" role="progressbar" />
    <input ref="input" type="file" accept=".zip" hidden @change="upload" />`,
  inheritAttrs: false,
  emits: ["sent", "failed"],
  props: { uploadUrl: String },
  data: () => ({ busy: false }),
  methods: {
    choose() {
      if (!this.busy) this.$refs.input.click();
    },
    async upload({ target }) {
      const [body] = target.files;
      const sent = async (reply) => this.$emit("sent", await reply.json());
      if (body) await this.ask(this.uploadUrl, { method: "POST", body }, sent);
      target.value = "";
    },
    download(url, name) {
      return this.ask(url, {}, async (reply) => {
        const href = URL.createObjectURL(await reply.blob());
        Object.assign(document.createElement("a"), { href, download: name }).click();
        setTimeout(() => URL.revokeObjectURL(href), 60_000);
      });
    },
    async ask(url, options, onReply) {
      if (this.busy) return;
      this.busy = true;
      try {
        const reply = await fetch(url, options);
        if (reply.ok) await onReply(reply);
        else this.$emit("failed", reply.status === 413 ? "That file is too large." : (await reply.json()).detail);
      } catch {
        this.$emit("failed", "The file did not get through. Try again.");
      } finally {
        this.busy = false;
      }
    },
  },
};
