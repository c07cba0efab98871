#version 330
uniform mat4 model, projection;
uniform mat3 normal_matrix;
uniform bool skinned;
in vec3 position, normal, rest, markings;
out vec3 world, world_normal, local, marks;
out vec2 uv;

void main() {
    world = (model * vec4(position, 1)).xyz;
    world_normal = normal_matrix * normal;
    vec3 size = vec3(length(model[0].xyz), length(model[1].xyz), length(model[2].xyz));
    local = skinned ? rest : position * size;
    // One slanted projection textures every face of a box, so no mesh needs texture coordinates.
    uv = vec2(local.x + 0.9 * local.z, local.y + 0.45 * local.z - 0.15 * local.x);
    if (skinned) uv = vec2(local.x + 0.7 * local.y, 1.6 * local.z);
    marks = markings;
    gl_Position = projection * vec4(world, 1);
}
