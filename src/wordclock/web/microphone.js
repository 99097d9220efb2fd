// An audio worklet that hands on the microphone's sound as 16-bit samples.
const BLOCK_SECONDS = 0.04;

registerProcessor("microphone", class extends AudioWorkletProcessor {
  block = new Int16Array(Math.round(BLOCK_SECONDS * sampleRate));
  filled = 0;

  process([[samples = []]]) {
    for (const sample of samples) {
      this.block[this.filled++] = Math.max(-1, Math.min(1, sample)) * 32767;
      if (this.filled === this.block.length) {
        this.port.postMessage(this.block.slice());
        this.filled = 0;
      }
    }
    return true;
  }
});
