// A page that has lost its station would go on showing the last verdict, so the browser itself covers it.
const PATIENCE_MS = 5000;

export default {
  template: `
    <div v-if="lost" class="offline" role="alert">
      <b>No connection to the station</b>What this page shows is stale.
    </div>`,
  data: () => ({ lost: false }),
  mounted() {
    this.beat();
  },
  methods: {
    beat() {
      this.lost = false;
      clearTimeout(this.timer);
      this.timer = setTimeout(() => (this.lost = true), PATIENCE_MS);
    },
  },
};
