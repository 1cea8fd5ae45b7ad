"use strict";

const dayjs = require("dayjs");
dayjs.extend(require("dayjs/plugin/utc"));
dayjs.extend(require("dayjs/plugin/timezone"));

module.exports = ({ at, zones }) =>
  Object.fromEntries(zones.map((zone) => [zone, dayjs.utc(at).tz(zone).format("ddd HH:mm Z")]));
