"""Links to the plant: one PLC handshake over Modbus TCP and OPC UA, and MQTT."""
