// An image with marks, in the image's own pixels. Vue writes every label as text.
const TEXT = 17; // screen pixels
const TAP = 5; // screen pixels that a finger may slip without drawing a box

export default {
  template: `
    <div class="picture" :class="{ drawing: hint }">
      <svg v-if="picture" ref="svg" :viewBox="[picture.left, picture.top, picture.width, picture.height].join(' ')"
           @pointerdown="begin" @pointermove="move" @pointerup="end" @pointercancel="drag = null">
        <image :href="picture.address" :x="picture.left" :y="picture.top" :width="picture.width" :height="picture.height"
               preserveAspectRatio="none" decoding="sync" />
        <g v-for="mark in marks" :class="'mark ' + mark.tone">
          <polyline v-for="line in mark.lines" :points="line.join(' ')" />
        </g>
        <text v-for="tag in tags" :class="'mark ' + tag.tone" :x="tag.x" :y="tag.y"
              :font-size="size" :stroke-width="size / 4">{{ tag.text }}</text>
        <rect v-if="drag" class="drag" :x="box[0]" :y="box[1]" :width="box[2]" :height="box[3]" />
      </svg>
      <div v-else class="blank">{{ empty }}</div>
      <div v-if="hint && picture" class="hint">{{ hint }}</div>
    </div>`,
  props: { picture: Object, marks: Array, empty: String, hint: String },
  emits: ["box", "tap"],
  data: () => ({ drag: null, room: [1, 1] }),
  mounted() {
    this.observer = new ResizeObserver(([{ contentRect }]) => (this.room = [contentRect.width, contentRect.height]));
    this.observer.observe(this.$el);
  },
  unmounted() {
    this.observer.disconnect();
  },
  computed: {
    size() {
      return TEXT * Math.max(this.picture.width / (this.room[0] || 1), this.picture.height / (this.room[1] || 1));
    },
    tags() {
      const placed = [];
      const { left, top } = this.picture;
      for (const { text, at, inside, tone } of this.marks) {
        const width = 0.55 * this.size * text.length;
        const x = Math.max(left + 2, Math.min(at[0] + (inside ? 0.3 * this.size : 0), left + this.picture.width - width));
        const isFree = (y) =>
          placed.every((tag) => Math.abs(tag.y - y) > this.size || tag.x > x + width || x > tag.x + tag.width);
        const rows = [0, -1, 1, -2, 2].map((step) => Math.max(top + this.size, at[1] + (1.2 * step + (inside ? 1.1 : -0.4)) * this.size));
        placed.push({ text, tone, width, x, y: rows.find(isFree) ?? rows[0] });
      }
      return placed;
    },
    box() {
      const [[x1, y1], [x2, y2]] = this.drag;
      return [Math.min(x1, x2), Math.min(y1, y2), Math.abs(x2 - x1), Math.abs(y2 - y1)];
    },
  },
  methods: {
    pixel(event) {
      const point = new DOMPoint(event.clientX, event.clientY).matrixTransform(this.$refs.svg.getScreenCTM().inverse());
      const { left, top, width, height } = this.picture;
      const inside = (value, start, length) => Math.round(Math.max(start, Math.min(start + length, value)));
      return [inside(point.x, left, width), inside(point.y, top, height)];
    },
    begin(event) {
      if (!this.hint) return;
      this.$refs.svg.setPointerCapture(event.pointerId);
      this.drag = [this.pixel(event), this.pixel(event)];
    },
    move(event) {
      if (this.drag) this.drag = [this.drag[0], this.pixel(event)];
    },
    end() {
      if (!this.drag) return;
      const [, , width, height] = this.box;
      if (Math.max(width, height) < (TAP / TEXT) * this.size) this.$emit("tap", this.drag[0]);
      else if (Math.min(width, height) >= 2) this.$emit("box", this.box);
      this.drag = null;
    },
  },
};
