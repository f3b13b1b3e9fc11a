// An image with marks, in the image's own pixels. Vue writes every label as text.
const TEXT = 17; // screen pixels
const TAP = 5; // screen pixels that a finger may slip without drawing
const LARGEST_PIXEL = 16; // screen pixels
const PAUSE = 150; // milliseconds without a move, after which the detail is asked for

const clamp = (value, least, most) => Math.max(least, Math.min(most, value));

export default {
  template: `
    <div class="picture" :class="{ drawing: isDrawing, zoomed: isZoomed }">
      <svg v-if="picture" ref="svg" :viewBox="view.join(' ')" @wheel.prevent="wheel"
           @pointerdown="begin" @pointermove="move" @pointerup="end" @pointercancel="release">
        <image v-for="layer in layers" :href="layer.address" :x="layer.left" :y="layer.top"
               :width="layer.width" :height="layer.height" preserveAspectRatio="none" decoding="sync" />
        <g v-for="mark in marks" :class="'mark ' + mark.tone">
          <polyline v-for="line in mark.lines" :points="line.join(' ')" />
        </g>
        <text v-for="tag in tags" :class="'mark ' + tag.tone" :x="tag.x" :y="tag.y"
              :font-size="size" :stroke-width="size / 4">{{ tag.text }}</text>
        <path v-if="drag" class="drag" :d="dragged" />
      </svg>
      <div v-else class="blank">{{ empty }}</div>
      <div v-if="isDrawing && picture" class="hint">{{ hint }}</div>
      <div v-if="picture" class="zoom">
        <template v-if="isZoomed">
          <q-btn v-if="hint" icon="pan_tool" aria-label="Move the picture" :class="{ chosen: isMoving }"
                 :aria-pressed="isMoving" unelevated :ripple="false" @click="isMoving = !isMoving" />
          <q-btn icon="fit_screen" aria-label="Whole picture" unelevated :ripple="false" @click="zoom = 1" />
          <q-btn icon="zoom_out" aria-label="Zoom out" unelevated :ripple="false" @click="zoomBy(1 / 2)" />
        </template>
        <q-btn icon="zoom_in" aria-label="Zoom in" unelevated :ripple="false" @click="zoomBy(2)" />
      </div>
    </div>`,
  props: { picture: Object, marks: Array, empty: String, hint: String, shape: { default: "box" } },
  emits: ["box", "line", "tap", "window"],
  data: () => ({ drag: null, room: [1, 1], zoom: 1, centre: [0, 0], detail: null, isMoving: false }),
  mounted() {
    this.pointers = new Map();
    this.observer = new ResizeObserver(([{ contentRect }]) => (this.room = [contentRect.width || 1, contentRect.height || 1]));
    this.observer.observe(this.$el);
  },
  unmounted() {
    this.observer.disconnect();
    clearTimeout(this.timer);
  },
  computed: {
    whole() {
      const { left, top, width, height } = this.picture ?? { left: 0, top: 0, width: 1, height: 1 };
      return [left, top, width, height];
    },
    extent() {
      return this.whole.join();
    },
    isZoomed() {
      return this.zoom > 1;
    },
    isDrawing() {
      return Boolean(this.hint) && !this.isMoving;
    },
    // Pixels of the image for each pixel of the screen.
    scale() {
      return Math.max(this.whole[2] / this.room[0], this.whole[3] / this.room[1]) / this.zoom;
    },
    size() {
      return TEXT * this.scale;
    },
    view() {
      if (!this.isZoomed) return this.whole;
      const spans = this.room.map((length) => length * this.scale);
      const starts = spans.map((span, axis) => {
        const [start, spare] = [this.whole[axis], this.whole[axis + 2] - span];
        return spare < 0 ? start + spare / 2 : clamp(this.centre[axis] - span / 2, start, start + spare);
      });
      return [...starts, ...spans];
    },
    // The part of the image that is in view, in whole pixels.
    visible() {
      const [view, whole] = [this.view, this.whole];
      const starts = [0, 1].map((axis) => Math.floor(Math.max(view[axis], whole[axis])));
      const ends = [0, 1].map((axis) => Math.ceil(Math.min(view[axis] + view[axis + 2], whole[axis] + whole[axis + 2])));
      return [...starts, ends[0] - starts[0], ends[1] - starts[1]];
    },
    wanted() {
      return this.isZoomed && this.picture?.is_reduced ? [this.picture.number, ...this.visible].join() : "";
    },
    layers() {
      return this.wanted && this.detail?.number === this.picture.number ? [this.picture, this.detail] : [this.picture];
    },
    tags() {
      const placed = [];
      const [left, top, across, down] = this.visible;
      for (const { text, at, inside, tone } of this.marks) {
        if (this.isZoomed && (at[0] < left || at[0] > left + across || at[1] < top || at[1] > top + down)) continue;
        const width = 0.55 * this.size * text.length;
        const x = Math.max(left + 2 * this.scale, Math.min(at[0] + (inside ? 0.3 * this.size : 0), left + across - width));
        const isFree = (y) =>
          placed.every((tag) => Math.abs(tag.y - y) > this.size || tag.x > x + width || x > tag.x + tag.width);
        const rows = [0, -1, 1, -2, 2].map((step) => Math.max(top + this.size, at[1] + (1.2 * step + (inside ? 1.1 : -0.4)) * this.size));
        placed.push({ text, tone, width, x, y: rows.find(isFree) ?? rows[0] });
      }
      return placed;
    },
    dragged() {
      const [[x1, y1], [x2, y2]] = this.drag;
      if (this.shape === "box") return `M${x1} ${y1} H${x2} V${y2} H${x1} Z`;
      const radius = Math.hypot(x2 - x1, y2 - y1) / 2;
      const arc = `A${radius} ${radius} 0 0 0`;
      return `M${x1} ${y1} ` + (this.shape === "line" ? `L${x2} ${y2}` : `${arc} ${x2} ${y2} ${arc} ${x1} ${y1}`);
    },
  },
  watch: {
    extent() {
      [this.zoom, this.drag] = [1, null];
    },
    isZoomed() {
      this.isMoving = false;
    },
    hint() {
      this.isMoving = false;
    },
    wanted() {
      clearTimeout(this.timer);
      this.timer = setTimeout(() => this.$emit("window", this.wanted ? this.visible : []), PAUSE);
    },
  },
  methods: {
    showDetail(detail) {
      this.detail = detail;
    },
    // Where a pointer is, in screen pixels from the middle of the picture.
    offset(event) {
      const { x, y, width, height } = this.$el.getBoundingClientRect();
      return [event.clientX - x - width / 2, event.clientY - y - height / 2];
    },
    under(offset) {
      return offset.map((value, axis) => this.view[axis] + this.view[axis + 2] / 2 + value * this.scale);
    },
    pixel(event) {
      const point = new DOMPoint(event.clientX, event.clientY).matrixTransform(this.$refs.svg.getScreenCTM().inverse());
      return [point.x, point.y].map((value, axis) => clamp(value, this.whole[axis], this.whole[axis] + this.whole[axis + 2]));
    },
    // What lay under the offset `from` comes to lie under `to`.
    zoomBy(factor, from = [0, 0], to = from) {
      const held = this.under(from);
      this.zoom = clamp(this.zoom * factor, 1, Math.max(4, LARGEST_PIXEL * this.scale * this.zoom));
      this.centre = held.map((value, axis) => value - to[axis] * this.scale);
    },
    wheel(event) {
      this.zoomBy(2 ** clamp(-event.deltaY / (event.deltaMode ? 8 : 240), -1, 1), this.offset(event));
    },
    begin(event) {
      if (event.button > 1) return;
      if (event.isPrimary) this.pointers.clear();
      this.$refs.svg.setPointerCapture(event.pointerId);
      this.pointers.set(event.pointerId, this.offset(event));
      // A second finger makes it a pinch, and the first one's drawing is dropped.
      const draws = this.isDrawing && this.pointers.size === 1 && event.button === 0;
      this.drag = draws ? [this.pixel(event), this.pixel(event)] : null;
    },
    move(event) {
      if (!this.pointers.has(event.pointerId)) return;
      const before = this.grip();
      this.pointers.set(event.pointerId, this.offset(event));
      const after = this.grip();
      if (this.drag) this.drag = [this.drag[0], this.pixel(event)];
      else this.zoomBy(after.spread / before.spread, before.middle, after.middle);
    },
    grip() {
      const [first, second = first] = this.pointers.values();
      const spread = Math.max(1, Math.hypot(first[0] - second[0], first[1] - second[1]));
      return { spread, middle: first.map((value, axis) => (value + second[axis]) / 2) };
    },
    end(event) {
      if (this.drag) {
        const [start, end] = this.drag;
        const [x1, y1, x2, y2] = this.drag.flat().map(Math.round);
        const box = [Math.min(x1, x2), Math.min(y1, y2), Math.abs(x2 - x1), Math.abs(y2 - y1)];
        if (Math.hypot(end[0] - start[0], end[1] - start[1]) < TAP * this.scale) this.$emit("tap", [x1, y1]);
        else if (this.shape !== "box") this.$emit("line", this.drag.flat());
        else if (Math.min(box[2], box[3]) >= 2) this.$emit("box", box);
      }
      this.release(event);
    },
    release(event) {
      this.pointers.delete(event.pointerId);
      this.drag = null;
    },
  },
};
